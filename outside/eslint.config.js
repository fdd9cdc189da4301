// Paths are relative to the project's root, where outside/lint runs.

import js from "@eslint/js";
import globals from "globals";

const MARKUP_SINKS = [
  "innerHTML",
  "outerHTML",
  "insertAdjacentHTML",
  "setHTMLUnsafe",
  "createContextualFragment",
  "write",
];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  { files: ["outside/card/**", "outside/console/**"], languageOptions: { globals: globals.browser } },
  {
    // The card's scripts share one scope, in which tsc checks the names.
    files: ["crates/mcp/card/**"],
    languageOptions: { sourceType: "script" },
    rules: {
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      "no-restricted-properties": ["error", ...MARKUP_SINKS.map((property) => ({ property, message: "Use say()." }))],
    },
  },
];
