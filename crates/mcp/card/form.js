// Built from console/src/form.ts by `npm run build`. Do not edit.
"use strict";
var forms = (() => {
  var __defProp = Object.defineProperty;
  var __getOwnPropDesc = Object.getOwnPropertyDescriptor;
  var __getOwnPropNames = Object.getOwnPropertyNames;
  var __hasOwnProp = Object.prototype.hasOwnProperty;
  var __export = (target, all) => {
    for (var name in all)
      __defProp(target, name, { get: all[name], enumerable: true });
  };
  var __copyProps = (to, from, except, desc) => {
    if (from && typeof from === "object" || typeof from === "function") {
      for (let key of __getOwnPropNames(from))
        if (!__hasOwnProp.call(to, key) && key !== except)
          __defProp(to, key, { get: () => from[key], enumerable: !(desc = __getOwnPropDesc(from, key)) || desc.enumerable });
    }
    return to;
  };
  var __toCommonJS = (mod) => __copyProps(__defProp({}, "__esModule", { value: true }), mod);

  // src/form.ts
  var form_exports = {};
  __export(form_exports, {
    Form: () => Form,
    answerOf: () => answerOf,
    decides: () => decides,
    fieldsOf: () => fieldsOf,
    valuesFromJson: () => valuesFromJson
  });

  // src/visible.ts
  var UNSEEN = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;
  function visible(text) {
    return text.replace(UNSEEN, (unseen) => `\u27E8U+${unseen.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}\u27E9`);
  }

  // src/form.ts
  var HINTS = {
    TYPE_DURATION: "A length of time, such as 90m or 2h30m.",
    TYPE_TIMESTAMP: "In your own time zone.",
    TYPE_BYTES: "In base64.",
    TYPE_LIST: 'As JSON, such as ["a", "b"].',
    TYPE_STRUCT: 'As JSON, such as {"key": "value"}.'
  };
  var controlsMade = 0;
  function decides(gate) {
    return Boolean(gate.prompt || gate.approvalsNeeded) && !(gate.gathers && gate.payload?.length);
  }
  function fieldsOf(gate) {
    return (gate.payload ?? []).filter(({ name }) => !decides(gate) || name !== "approved" && name !== "comment");
  }
  function answerOf(gate, form, approved, comment) {
    const values = approved ? form.read() : {};
    if (!values || !decides(gate)) return values;
    return {
      ...values,
      approved: { literal: { boolValue: approved } },
      ...comment && { comment: { literal: { stringValue: comment } } }
    };
  }
  var Form = class {
    element = create("div", "fields");
    #rows;
    constructor(fields) {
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
    read() {
      const values = [];
      let firstFaulty;
      for (const { field, control, fault } of this.#rows) {
        fault.textContent = "";
        try {
          const literal = valueOf(field, control);
          if (literal) values.push([field.name, { literal }]);
        } catch (error) {
          fault.textContent = error.message;
          firstFaulty ??= control;
        }
        control.ariaInvalid = String(Boolean(fault.textContent));
      }
      firstFaulty?.focus();
      return firstFaulty ? void 0 : Object.fromEntries(values);
    }
  };
  function create(tag, className = "", text = "") {
    return Object.assign(document.createElement(tag), { className, textContent: visible(text) });
  }
  function hasDefault(field) {
    return field.default !== void 0 && field.default !== null;
  }
  function controlFor(field) {
    const { type, sensitive, values = [] } = field;
    const fallback = ["string", "number", "bigint", "boolean"].includes(typeof field.default) ? String(field.default) : "";
    if (type === "TYPE_BOOL" || type === "TYPE_ENUM") {
      const select = create("select");
      if (!hasDefault(field)) select.append(new Option("Choose\u2026", ""));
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
  function valueOf(field, control) {
    if (control.validity.badInput) throw new Error("Give both the day and the time.");
    const isText = field.type === "TYPE_STRING" || field.type === "TYPE_ENUM";
    const text = isText ? control.value : control.value.trim();
    const wasEmptied = field.type === "TYPE_STRING" && hasDefault(field) && !field.sensitive;
    if (!text && !wasEmptied) {
      if (field.required && !hasDefault(field)) throw new Error("This is required.");
      return void 0;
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
  function whole(digits) {
    const number = BigInt(digits);
    if (BigInt.asIntN(64, number) !== number) throw new Error("This number is too large for 64 bits.");
    return { int64Value: String(number) };
  }
  function fromJson(text) {
    const tag = (_key, value, context) => {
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
      if (Array.isArray(value)) return { listValue: { values: value } };
      const members = Object.entries(value);
      return { mapValue: { entries: members.map(([key, member]) => ({ key: { stringValue: key }, value: member })) } };
    };
    try {
      return JSON.parse(text, tag);
    } catch (error) {
      throw error instanceof SyntaxError ? new Error("This is not valid JSON. Check its quotes and commas.") : error;
    }
  }
  function valuesFromJson(text) {
    const entries = fromJson(text.trim() || "{}").mapValue?.entries;
    if (!entries) throw new Error('Write a JSON object, such as {"approved": true}.');
    return Object.fromEntries(entries.map(({ key, value }) => [key.stringValue, { literal: value }]));
  }
  return __toCommonJS(form_exports);
})();
