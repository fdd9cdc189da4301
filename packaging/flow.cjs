#!/usr/bin/env node
// Starts the `flow` binary that npm installed for this machine, and ends as it does.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { isatty } = require("node:tty");

/**
 * @param {string} reason
 * @returns {never}
 */
function fail(reason) {
  console.error(`error: ${reason}`);
  process.exit(1);
}

function findBinary() {
  const name = `flowstate-rs-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/${process.platform === "win32" ? "flow.exe" : "flow"}`);
  } catch {
    return fail(`${name} is not installed; install again with optional dependencies, or build flow from source`);
  }
}

const flow = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
flow.on("error", (error) => fail(`cannot start flow: ${error.message}`));
flow.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));

// A terminal sends Ctrl-C to both processes, and `flow` takes a second one to mean "exit at once".
const sharesTerminal = process.platform === "win32" || [0, 1, 2].some(isatty);
process.on("SIGINT", () => sharesTerminal || flow.kill("SIGINT"));
process.on("SIGTERM", () => flow.kill("SIGTERM"));
process.on("SIGHUP", () => flow.kill("SIGHUP"));
