import { useEffect, useLayoutEffect, useState } from "preact/hooks";

import { refresh } from "../live";

const SHOWN_MS = 5000;

const news = new EventTarget();

/** Says that something was done, and has the page show what came of it. */
export function done(text: string) {
  news.dispatchEvent(new CustomEvent("done", { detail: text }));
  refresh();
}

export function Toast() {
  const [shown, setShown] = useState<{ text: string }>();
  useLayoutEffect(() => {
    const hear = (event: Event) => setShown({ text: (event as CustomEvent<string>).detail });
    news.addEventListener("done", hear);
    return () => news.removeEventListener("done", hear);
  }, []);
  useEffect(() => {
    const timer = setTimeout(() => setShown(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return <div role="status">{shown && <p class="toast">{shown.text}</p>}</div>;
}
