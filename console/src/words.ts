// Puts times, identities and errors into words.

import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";

/** Each unit is used from two of it upwards. */
const UNITS: [Intl.RelativeTimeFormatUnit, number][] = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];
export const LOCAL_USER = "flowstate:local#local-user";
const relative = new Intl.RelativeTimeFormat("en");

export function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Such as "in 3 days" or "5 minutes ago". */
export function fromNow(time: Timestamp): string {
  const distance = timestampDate(time).getTime() - Date.now();
  const unit = UNITS.find(([, length]) => Math.abs(distance) >= 2 * length);
  if (!unit) return distance > 5000 ? "in under 2 minutes" : "just now";
  return relative.format(Math.round(distance / unit[1]), unit[0]);
}

/** In the reader's own time zone. */
export function onTheClock(time: Timestamp, more: Intl.DateTimeFormatOptions = {}): string {
  const date = timestampDate(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString(undefined, {
    year,
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    ...more,
  });
}

/** Such as "340 ms", "4.2 s" or "3 h 5 min". */
export function length(milliseconds: number): string {
  if (milliseconds < 1) return "<1 ms";
  if (milliseconds < 999.5) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 59_950) return `${Number((milliseconds / 1000).toFixed(1))} s`;
  const seconds = Math.round(milliseconds / 1000);
  const parts: [number, string][] = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([amount]) => amount);
  const shown = parts.slice(first, first + 2).filter(([amount]) => amount);
  return shown.map((part) => part.join(" ")).join(" ");
}

/** The milliseconds from `start` to `end`, or to now. */
export function between(start?: Timestamp, end?: Timestamp): number {
  return start ? (end ? timestampDate(end).getTime() : Date.now()) - timestampDate(start).getTime() : 0;
}

/** Such as "1 run" or "1,200 runs". */
export function count(amount: number | bigint, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${Number(amount) === 1 ? "" : "s"}`;
}

/** Turns `issuer#subject` round. An issuer is a URL with no fragment, so the first `#` ends it. */
export function who(principal: string): string {
  if (principal === LOCAL_USER) return "the local user";
  if (principal === "flowstate:link#link-holder") return "whoever had the link";
  const [issuer, ...subject] = principal.split("#");
  if (issuer === "flowstate:token") return subject.join("#");
  return subject.length ? `${subject.join("#")} (${issuer})` : principal || "nobody on record";
}

export function sentence(text: string): string {
  const opened = text.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1));
  return /[.!?]$/.test(opened) ? opened : `${opened}.`;
}

export function reasonOf(error: unknown): string {
  const { code, rawMessage, cause } = ConnectError.from(error);
  const isAway = code === Code.Unknown && cause instanceof TypeError;
  return isAway
    ? "Flowstate did not answer. Check that it is up, and look again before you retry."
    : sentence(rawMessage);
}
