// Between the schema's tagged values and what a person reads and types.

import { fromJson } from "@bufbuild/protobuf";
import { anyUnpack, DurationSchema, durationMs, timestampDate, TimestampSchema } from "@bufbuild/protobuf/wkt";

import type { Field, Values } from "./form";
import { type Value, ValueSchema } from "./gen/flowstate/v1/value_pb";
import { type InputDeclaration, InputDeclaration_TypeSchema } from "./gen/flowstate/v1/workflow_pb";
import type { Value as Literal } from "./gen/google/api/expr/v1alpha1/value_pb";

/** As indented JSON, in which whole numbers keep all their digits. */
export function spell(values: Record<string, Value>): string {
  const lines = Object.entries(values).map(([name, value]) => `${JSON.stringify(name)}: ${text(literalOf(value))}`);
  return block("{", lines, "}");
}

function literalOf(value?: Value): Literal | undefined {
  return value?.kind.case === "literal" ? value.kind.value : undefined;
}

function text(literal?: Literal): string {
  const kind = literal?.kind;
  switch (kind?.case) {
    case undefined:
    case "nullValue":
      return "null";
    case "stringValue":
      return JSON.stringify(kind.value);
    case "bytesValue":
      return `"(${kind.value.length} bytes)"`;
    case "listValue":
      return block("[", kind.value.values.map(text), "]");
    case "mapValue":
      return block(
        "{",
        kind.value.entries.map(({ key, value }) => `${text(key)}: ${text(value)}`),
        "}",
      );
    case "objectValue": {
      const time = anyUnpack(kind.value, TimestampSchema);
      const duration = anyUnpack(kind.value, DurationSchema);
      return JSON.stringify(time ? timestampDate(time) : duration ? `${durationMs(duration) / 1000}s` : null);
    }
    default:
      return typeof kind?.value === "object" ? "null" : String(kind?.value);
  }
}

function block(open: string, lines: string[], close: string): string {
  return lines.length ? `${open}\n  ${lines.join(",\n").replaceAll("\n", "\n  ")}\n${close}` : open + close;
}

/** A declaration as a form takes it. */
export function fieldOf(declared: InputDeclaration): Field {
  const literal = literalOf(declared.default);
  const kind = literal?.kind;
  const isPlain = kind?.case === "stringValue" || kind?.case === "boolValue";
  return {
    ...declared,
    type: InputDeclaration_TypeSchema.value[declared.type]?.name,
    default: isPlain ? kind.value : literal && text(literal).replace(/\n */g, " "),
  };
}

/** What a form gave, as a request takes it. */
export function messagesOf(values: Values): Record<string, Value> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, fromJson(ValueSchema, value)]));
}
