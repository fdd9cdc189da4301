// Puts times, identities and values into words.

/** Each unit is used from two of it upwards. @type {[Intl.RelativeTimeFormatUnit, number][]} */
const TIME_UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];
const MAX_VALUE_CHARACTERS = 300;

/** Such as "in 3 days" or "5 minutes ago". @param {Date} time */
function fromNow(time) {
  const distance = time.getTime() - Date.now();
  const unit = TIME_UNITS.find(([, length]) => Math.abs(distance) >= 2 * length);
  if (!unit) return distance > 0 ? "in under 2 minutes" : "a moment ago";
  return new Intl.RelativeTimeFormat("en").format(Math.round(distance / unit[1]), unit[0]);
}

/** @param {Date} time @param {HostContext} context */
function onTheClock(time, { locale, timeZone }) {
  /** @type {Intl.DateTimeFormatOptions} */
  const form = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
  if (time.getFullYear() !== new Date().getFullYear()) form.year = "numeric";
  try {
    return time.toLocaleString(locale, { ...form, timeZone });
  } catch {
    // The host named a locale or a zone that this browser lacks.
    return time.toLocaleString(undefined, form);
  }
}

/** @param {Gate} gate @param {HostContext} context */
function deadlineOf({ deadline }, context) {
  if (!deadline) return "No deadline";
  const time = new Date(deadline);
  const verb = time.getTime() > Date.now() ? "Closes" : "Was due to close";
  return `${verb} ${fromNow(time)} · ${onTheClock(time, context)}`;
}

/** Turns `issuer#subject` round. An issuer is a URL with no fragment, so the first `#` ends it. @param {Run} run */
function starterOf({ starter }) {
  if (!starter) return "Not recorded";
  const [issuer, ...subject] = starter.split("#");
  return issuer && subject.length ? `${subject.join("#")} (${issuer})` : starter;
}

/**
 * Reads an integer that a double would round as a bigint, from its digits.
 * @param {string} _key @param {unknown} value @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
  if (!context?.source) return `about ${value}`;
  return /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/** A value as its author would write it, cut if it is long. @param {unknown} value */
function plainly(value) {
  const characters = [...(typeof value === "string" && value ? value : spelt(value))];
  const isCut = characters.length > MAX_VALUE_CHARACTERS;
  return characters.slice(0, MAX_VALUE_CHARACTERS).join("") + (isCut ? "…" : "");
}

/** @param {unknown} value @returns {string} */
function spelt(value) {
  if (typeof value === "string") return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(spelt).join(", ")}]`;
  if (typeof value !== "object" || value === null) return String(value);
  const entries = Object.entries(value).map(([key, member]) => `${spelt(key)}: ${spelt(member)}`);
  return `{${entries.join(", ")}}`;
}

/** The command that answers a gate, for a POSIX shell. @param {Run} run @param {Gate} gate @param {boolean} approved */
function signalCommand({ workflowId, commandFlags = "" }, { signalName, address }, approved) {
  const words = [
    workflowId,
    signalName,
    ...(address ? ["--gate", address] : []),
    "--data",
    JSON.stringify({ approved }),
  ];
  return `flow signal ${words.map(shellWord).join(" ")}${commandFlags}`;
}

/** @param {string} word */
function shellWord(word) {
  return /^[\w-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** A tool's error as a sentence, without the code that it opens with. @param {string} error */
function sentence(error) {
  const text = error.replace(/^[a-z_]+: /, "").replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

/** @param {unknown} error */
function reasonOf(error) {
  return sentence(error instanceof Error ? error.message : String(error));
}
