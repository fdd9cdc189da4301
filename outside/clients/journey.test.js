// The official TypeScript client takes a workflow from its first check to its outputs, in each protocol era.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { startFlow } from "../flow.js";

const [workflow, tests] = ["workflow.yaml", "workflow.test.yaml"].map((name) =>
  readFileSync(new URL(name, import.meta.url), "utf8"),
);

for (const [version, mode] of [
  ["2025-11-25", "legacy"],
  ["2026-07-28", { pin: "2026-07-28" }],
]) {
  test(`validate, test, debug, run, signal and get at ${version}`, async (context) => {
    const { client, call, close } = await startFlow([], {
      versionNegotiation: { mode },
      capabilities: { elicitation: { form: {} } },
    });
    context.after(close);
    client.setRequestHandler("elicitation/create", ({ params }) => {
      assert.match(params.message, /Print 120 pages\?/);
      return { action: "accept", content: { decision: "approve" } };
    });
    assert.equal(client.getNegotiatedProtocolVersion(), version);

    const files = [
      { name: "good.yaml", source: workflow },
      { name: "bad.yaml", source: workflow.replace("inputs.copies", "inputs.copy") },
    ];
    const { report } = await call("validate", { files });
    assert.deepEqual(
      report.files.map((file) => file.diagnostics?.length ?? 0),
      [0, 1],
    );

    const { cases } = await call("test", { workflow, tests });
    assert.deepEqual(
      cases.map((tested) => tested.passed),
      [true],
    );

    const { session } = await call("debug", {
      workflow,
      tests,
      commands: ["until proof", "inspect steps.pages.value + 1"],
    });
    assert.match(JSON.stringify(session), /\b73\b/);

    const { workflowId, run } = await call("run", { source: workflow, inputs: { copies: 5 }, wait: "30s" });
    const [gate] = run.progress.pendingWaits;
    assert.equal(gate.prompt, "Print 120 pages?");

    await call("signal", { workflowId, name: gate.signalName, gate: gate.address, payload: { approved: true } });
    const { status, runOutputs } = await call("get", { workflowId, wait: "30s" });
    assert.deepEqual([status, runOutputs], ["STATUS_COMPLETED", { printed: 120 }]);
  });
}
