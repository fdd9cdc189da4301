// Reads a run from a tool's result, and draws all of it but its gates.

const MAX_OUTPUTS_SHOWN = 12;
const SIGNALS_FROM = "picatz.github.io/flowstate.signalsFrom";
const COMMAND_FLAGS = "picatz.github.io/flowstate.commandFlags";

/** The label, tone and summary of each way to end. @type {Record<string, [string, string, string] | undefined>} */
const ENDINGS = {
  STATUS_COMPLETED: ["Completed", "success", "The run completed"],
  STATUS_FAILED: ["Failed", "danger", "The run failed"],
  STATUS_TIMED_OUT: ["Timed out", "danger", "The run ran out of time"],
  STATUS_CANCELED: ["Canceled", "", "The run was canceled"],
  STATUS_TERMINATED: ["Terminated", "", "The run was terminated"],
};

/** Hosts also pass on the results of the card's own calls, which may hold no run. @param {ToolResult} result */
function runIn(result) {
  try {
    const run = /** @type {Run} */ (JSON.parse(textOf(result), keepDigits));
    run.isAnsweredInTerminal = result._meta?.[SIGNALS_FROM] === "terminal";
    run.signalTool = result._meta?.[SIGNALS_FROM] === "person" ? "flowstate_answer_gate" : undefined;
    run.commandFlags = String(result._meta?.[COMMAND_FLAGS] ?? "");
    return typeof run.workflowId === "string" && typeof run.status === "string" ? run : undefined;
  } catch {
    return undefined;
  }
}

/** @param {Run} run */
function gatesOf(run) {
  return run.progress?.pendingWaits ?? [];
}

/** @param {Run} run */
function hasEnded(run) {
  return run.status in ENDINGS;
}

/** @param {Run} run @returns {[label: string, tone: string, summary: string]} */
function stateOf(run) {
  const [gates, step] = [gatesOf(run).length, run.progress?.stepId];
  if (gates) return [gates === 1 ? "Waiting for an answer" : `Waiting for ${gates} answers`, "warning", ""];
  return ENDINGS[run.status] ?? ["Running", "info", step ? `The run is at step “${step}”` : "No gate is open"];
}

/** @param {string} label */
function drawState(label, tone = "") {
  say(part(document, ".state"), label).dataset.tone = tone;
}

/** @param {Run} run */
function drawRun(run) {
  const [label, tone, summary] = stateOf(run);
  drawState(label, tone);
  part(document, ".refresh").hidden = hasEnded(run);
  explain(part(document, ".notice"), run.notice && sentence(run.notice));
  part(document, ".more").hidden = !run.progress?.pendingWaitsTruncated;

  part(document, ".outcome").hidden = !summary;
  say(part(document, ".summary"), run.error?.address ? `${summary} at step “${run.error.address}”` : summary);
  say(part(document, ".failure"), run.error?.message);
  drawOutputs(Object.entries(run.runOutputs ?? {}));

  part(document, "footer").hidden = false;
  say(part(document, ".starter"), starterOf(run));
  say(part(document, ".workflow-id"), run.workflowId);
  say(part(document, ".run-id"), run.runId);
}

/** @param {[string, unknown][]} outputs */
function drawOutputs(outputs) {
  const rows = outputs
    .slice(0, MAX_OUTPUTS_SHOWN)
    .flatMap(([name, value]) => [
      say(document.createElement("dt"), name),
      say(document.createElement("dd"), plainly(value)),
    ]);
  Object.assign(part(document, ".outputs"), { hidden: !rows.length }).replaceChildren(...rows);
  const omitted = outputs.length - MAX_OUTPUTS_SHOWN;
  explain(part(document, ".omitted"), omitted > 0 ? `And ${omitted} more, which \`flow get\` shows.` : "");
}
