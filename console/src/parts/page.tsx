// What every page of the console is made of.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Query } from "../live";
import { Problem } from "./text";

interface HeadingProps {
  title: string;
  beside?: ComponentChildren;
  /** The page's buttons. */
  children?: ComponentChildren;
}

/** Names the page and the tab. It takes the focus, so that a keyboard and a screen reader start at the new page. */
export function Heading({ title, beside, children }: HeadingProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    document.title = `${title} · Flowstate`;
    heading.current?.focus();
  }, [title]);
  return (
    <header class="heading">
      <div class="heading-title">
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {beside}
      </div>
      <div class="buttons">{children}</div>
    </header>
  );
}

export function Loaded<T>({
  query,
  children,
}: {
  query: Query<T>;
  children: (data: NonNullable<T>) => ComponentChildren;
}) {
  if (query.error) return <Problem text={query.error} />;
  return !query.data ? <p class="loading">Loading…</p> : <>{children(query.data)}</>;
}

export function Tabs({ label, tabs }: { label: string; tabs: { title: string; href: string; isCurrent: boolean }[] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(({ title, href, isCurrent }) => (
        <a key={title} href={href} aria-current={isCurrent ? "page" : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}

export function Section({
  title,
  actions,
  children,
}: {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="section">
      <header>
        <h2>{title}</h2>
        <div class="buttons">{actions}</div>
      </header>
      {children}
    </section>
  );
}
