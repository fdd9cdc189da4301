// A form that is drawn from declarations: a gate's `payload`, or a workflow's `inputs`.
// It needs no framework, because the approval card has it too.

import { visible } from "./visible";

/** An InputDeclaration, as plain JSON. */
export interface Field {
  name: string;
  type?: string;
  required?: boolean;
  description?: string | null;
  sensitive?: boolean;
  values?: string[];
  default?: unknown;
}

/** What a form needs of a PendingWait. */
export interface Question {
  prompt?: string;
  approvalsNeeded?: number;
  gathers?: boolean;
  payload?: Field[];
}

type Json = string | number | boolean | null | Json[] | { [name: string]: Json };
/** Tagged values in protojson, by name. */
export type Values = Record<string, { literal: Json }>;
type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

const HINTS: Record<string, string | undefined> = {
  TYPE_DURATION: "A length of time, such as 90m or 2h30m.",
  TYPE_TIMESTAMP: "In your own time zone.",
  TYPE_BYTES: "In base64.",
  TYPE_LIST: 'As JSON, such as ["a", "b"].',
  TYPE_STRUCT: 'As JSON, such as {"key": "value"}.',
};

let controlsMade = 0;

/** Whether the gate is answered by approving or rejecting. */
export function decides(gate: Question): boolean {
  return Boolean(gate.prompt || gate.approvalsNeeded) && !(gate.gathers && gate.payload?.length);
}

/** The gate's fields, but for those that its buttons and its comment fill in. */
export function fieldsOf(gate: Question): Field[] {
  return (gate.payload ?? []).filter(({ name }) => !decides(gate) || (name !== "approved" && name !== "comment"));
}

/** The payload of an answer, or nothing if the form has a fault. Whoever rejects need not fill it in. */
export function answerOf(gate: Question, form: Form, approved: boolean, comment: string): Values | undefined {
  const values = approved ? form.read() : {};
  if (!values || !decides(gate)) return values;
  return {
    ...values,
    approved: { literal: { boolValue: approved } },
    ...(comment && { comment: { literal: { stringValue: comment } } }),
  };
}

export class Form {
  readonly element = create("div", "fields");
  readonly #rows: { field: Field; control: Control; fault: HTMLElement }[];

  constructor(fields: Field[]) {
    this.#rows = fields.map((field) => {
      const control = controlFor(field);
      control.id = `field-${++controlsMade}`;
      const isRequired = Boolean(field.required) && !hasDefault(field);
      control.ariaRequired = String(isRequired);
      const label = create("label", "", field.name);
      label.htmlFor = control.id;
      if (!isRequired && !hasDefault(field)) label.append(create("span", "optional", " (optional)"));
      const hint = create("p", "hint", [field.description, HINTS[field.type ?? ""]].filter(Boolean).join("\n"));
      const fault = create("p", "fault");
      hint.id = `${control.id}-hint`;
      fault.id = `${control.id}-fault`;
      control.setAttribute("aria-describedby", `${hint.id} ${fault.id}`);
      const row = create("div", "field");
      row.append(label, hint, control, fault);
      this.element.append(row);
      return { field, control, fault };
    });
  }

  /** What was filled in. If a field has a fault, it says so there, puts the focus on it, and gives nothing. */
  read(): Values | undefined {
    const values: [string, { literal: Json }][] = [];
    let firstFaulty: Control | undefined;
    for (const { field, control, fault } of this.#rows) {
      fault.textContent = "";
      try {
        const literal = valueOf(field, control);
        if (literal) values.push([field.name, { literal }]);
      } catch (error) {
        fault.textContent = (error as Error).message;
        firstFaulty ??= control;
      }
      control.ariaInvalid = String(Boolean(fault.textContent));
    }
    firstFaulty?.focus();
    return firstFaulty ? undefined : Object.fromEntries(values);
  }
}

function create<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: visible(text) });
}

function hasDefault(field: Field): boolean {
  return field.default !== undefined && field.default !== null;
}

function controlFor(field: Field): Control {
  const { type, sensitive, values = [] } = field;
  const fallback = ["string", "number", "bigint", "boolean"].includes(typeof field.default)
    ? String(field.default)
    : "";
  if (type === "TYPE_BOOL" || type === "TYPE_ENUM") {
    const select = create("select");
    if (!hasDefault(field)) select.append(new Option("Choose…", ""));
    if (type === "TYPE_BOOL") select.append(new Option("Yes", "true"), new Option("No", "false"));
    else select.append(...values.map((value) => new Option(visible(value), value)));
    select.value = fallback;
    return select;
  }
  if (sensitive) return Object.assign(create("input"), { type: "password", autocomplete: "off" });
  if (type === "TYPE_TIMESTAMP") return Object.assign(create("input"), { type: "datetime-local" });
  if (type === "TYPE_STRING") return Object.assign(create("textarea"), { rows: 1, dir: "auto", value: fallback });
  const isJson = type === "TYPE_LIST" || type === "TYPE_STRUCT";
  const control = isJson ? Object.assign(create("textarea", "code"), { rows: 2 }) : create("input");
  return Object.assign(control, { placeholder: visible(fallback), spellcheck: false, autocapitalize: "off" });
}

/** A tagged value, or nothing for a field that was left empty. What it throws says how to mend the field. */
function valueOf(field: Field, control: Control): Json | undefined {
  if (control.validity.badInput) throw new Error("Give both the day and the time.");
  const isText = field.type === "TYPE_STRING" || field.type === "TYPE_ENUM";
  const text = isText ? control.value : control.value.trim();
  // A default that was shown and then deleted must not come back.
  const wasEmptied = field.type === "TYPE_STRING" && hasDefault(field) && !field.sensitive;
  if (!text && !wasEmptied) {
    if (field.required && !hasDefault(field)) throw new Error("This is required.");
    return undefined;
  }
  switch (field.type) {
    case "TYPE_BOOL":
      return { boolValue: text === "true" };
    case "TYPE_INT":
      if (!/^[+-]?\d+$/.test(text)) throw new Error("Write a whole number, with digits only.");
      return whole(text);
    case "TYPE_FLOAT":
      if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) || !Number.isFinite(Number(text))) {
        throw new Error("Write a number such as 1200.5, with a point and no commas.");
      }
      return { doubleValue: Number(text) };
    case "TYPE_TIMESTAMP":
      return { stringValue: field.sensitive ? text : new Date(text).toISOString() };
    case "TYPE_LIST":
    case "TYPE_STRUCT":
      return fromJson(text);
    default:
      return { stringValue: text };
  }
}

function whole(digits: string): Json {
  const number = BigInt(digits);
  if (BigInt.asIntN(64, number) !== number) throw new Error("This number is too large for 64 bits.");
  return { int64Value: String(number) };
}

/** A number that is written as a whole one is an int, and keeps all its digits. */
function fromJson(text: string): Json {
  const tag = (_key: string, value: unknown, context?: { source?: string }): Json => {
    if (value === null) return { nullValue: "NULL_VALUE" };
    if (typeof value === "string") return { stringValue: value };
    if (typeof value === "boolean") return { boolValue: value };
    if (typeof value === "number") {
      const written = context?.source ?? String(value);
      if (!context && Number.isInteger(value) && !Number.isSafeInteger(value)) {
        throw new Error("This browser would round a number here. Use a newer one, or a terminal.");
      }
      return /^-?\d+$/.test(written) ? whole(written) : { doubleValue: value };
    }
    if (Array.isArray(value)) return { listValue: { values: value as Json[] } };
    const members = Object.entries(value as Record<string, Json>);
    return { mapValue: { entries: members.map(([key, member]) => ({ key: { stringValue: key }, value: member })) } };
  };
  try {
    return JSON.parse(text, tag) as Json;
  } catch (error) {
    throw error instanceof SyntaxError ? new Error("This is not valid JSON. Check its quotes and commas.") : error;
  }
}

/** Reads a JSON object as values by name. What it throws says how to mend the text. */
export function valuesFromJson(text: string): Values {
  type Entry = { key: { stringValue: string }; value: Json };
  const entries = (fromJson(text.trim() || "{}") as { mapValue?: { entries: Entry[] } }).mapValue?.entries;
  if (!entries) throw new Error('Write a JSON object, such as {"approved": true}.');
  return Object.fromEntries(entries.map(({ key, value }) => [key.stringValue, { literal: value }]));
}
