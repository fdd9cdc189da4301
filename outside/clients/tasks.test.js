// A workflow's tool as a task, for the official client of the tasks extension.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { createTaskSessionFromClient, resultFromTaskOutcome } from "@modelcontextprotocol/ext-tasks/client";

import { startFlow } from "../flow.js";

const NAP = `edition: v2026.3
name: nap
inputs:
  length: {type: string, required: true}
steps:
  - id: rest
    sleep: \${duration(inputs.length)}
outputs:
  slept: {value: "\${inputs.length}"}
`;

const folder = mkdtempSync(join(tmpdir(), "flowstate-"));
after(() => rmSync(folder, { recursive: true }));
writeFileSync(join(folder, "nap.yaml"), NAP);

const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
const start = (mode) => startFlow(["--workflows", folder], { capabilities, versionNegotiation: { mode } });

/** The extension's client needs a way to send a request that the SDK does not check. */
function rawDispatchOver(transport, methods) {
  const [waiting, deliver] = [new Map(), transport.onmessage];
  transport.onmessage = (message, extra) => (waiting.get(message.id) ?? deliver)(message, extra);
  return (request) =>
    new Promise((resolve) => {
      const id = `raw-${methods.push(request.method)}`;
      waiting.set(id, ({ result, error }) => resolve(error ? { kind: "error", error } : { kind: "result", result }));
      transport.send({ ...request, jsonrpc: "2.0", id });
    });
}

test("a task gives its run's outputs, and cancelling one cancels its run", async (t) => {
  const { client, call, close } = await start({ pin: "2026-07-28" });
  t.after(close);
  const methods = [];
  const session = createTaskSessionFromClient(client, {
    endpointId: "flow",
    rawDispatch: rawDispatchOver(client.transport, methods),
    v2RequestFraming: { protocolVersion: "2026-07-28", clientInfo: { name: "outside", version: "1" }, clientCapabilities: capabilities },
  });

  const { outcome } = await (await session.callTool("nap", { length: "50ms" })).settle();
  assert.deepEqual(resultFromTaskOutcome(outcome).structuredContent.outputs, { slept: "50ms" });
  assert.ok(methods.includes("tasks/get"), `${methods}`);

  const long = await session.callTool("nap", { length: "1h" });
  await long.cancel();
  const run = await call("get", { workflowId: long.handle.taskId, wait: "50s" });
  assert.equal(run.status, "STATUS_CANCELED");
  await session.close();
});

test("a client that falls back to the handshake gets a plain answer, whatever it declares", async (t) => {
  const { client, close } = await start("legacy");
  t.after(close);
  const result = await client.callTool({ name: "nap", arguments: { length: "1ms" } });
  assert.deepEqual(result.structuredContent?.outputs, { slept: "1ms" }, JSON.stringify(result));
});
