import { useLayoutEffect, useRef } from "preact/hooks";

import type { Form } from "../form";

/** Puts a form, which draws itself, on the page. */
export function Fields({ form }: { form: Form }) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => holder.current?.replaceChildren(form.element), [form]);
  return <div ref={holder} class="contents" />;
}
