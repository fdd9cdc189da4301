// Small pieces that show text. A workflow's own text always goes through `visible`.

import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import type { ComponentChildren } from "preact";

import { visible } from "../visible";
import { fromNow, onTheClock } from "../words";

export type Tone = "good" | "bad" | "warn" | "info" | "plain";

/** A message of Flowstate's own, in which backticks enclose code. */
export function Explained({ text }: { text: string }) {
  const pieces = visible(text).split(/`([^`\n]+)`/);
  return <>{pieces.map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece))}</>;
}

export function Callout({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return <div class={`callout ${tone}`}>{children}</div>;
}

/** Announces an error, when there is one. */
export function Problem({ text }: { text?: string }) {
  if (!text) return null;
  return (
    <div class="callout bad" role="alert">
      <Explained text={text} />
    </div>
  );
}

/** A value or some source. It takes the focus, so that a keyboard can scroll it. */
export function Code({ text }: { text: string }) {
  return (
    <pre class="code" tabIndex={0}>
      {visible(text)}
    </pre>
  );
}

export function Time({ of }: { of?: Timestamp }) {
  if (!of) return null;
  return (
    <time
      dateTime={timestampDate(of).toISOString()}
      title={onTheClock(of, { second: "2-digit", timeZoneName: "short" })}
    >
      {fromNow(of)}
    </time>
  );
}

/** Says why there is nothing here, and what to do next. */
export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <p class="empty-title">{title}</p>
      {children}
    </div>
  );
}
