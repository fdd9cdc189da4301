// The official conformance suite and client against the endpoint at MCP_URL, which takes MCP_TOKEN.
// Every scenario and check must pass, unless the manual says that it does not apply.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { after, test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const ENDPOINT = new URL(process.env.MCP_URL);
const AUTHORIZATION = { authorization: `Bearer ${process.env.MCP_TOKEN}` };
const ERAS = { "2025-11-25": "legacy", "2026-07-28": { pin: "2026-07-28" } };

const manual = readFileSync(new URL("../../docs/remote-mcp.md", import.meta.url), "utf8");
const firstCells = manual
  .split("### What does not apply")[1]
  .match(/^\|[^|]*/gm)
  .join();
const excused = [...firstCells.matchAll(/`([^`]+)`/g)].map(([, name]) => new RegExp(`^${name.replace("*", ".*")}$`));
const applies = (name) => !excused.some((pattern) => pattern.test(name));

// The suite cannot send a token, so this adds one and changes nothing else.
const relay = createServer((asked, answer) => {
  const onward = request(
    ENDPOINT,
    { method: asked.method, headers: { ...asked.headers, ...AUTHORIZATION } },
    (answered) => {
      answer.writeHead(answered.statusCode, answered.headers).flushHeaders();
      pipeline(answered, answer, () => {});
    },
  );
  pipeline(asked, onward, (error) => error && answer.destroy());
}).listen(0, "127.0.0.1");
await once(relay, "listening");
after(() => relay.close().closeAllConnections());

async function checksOf(scenario, version) {
  const folder = mkdtempSync(join(tmpdir(), "flowstate-"));
  const url = `http://127.0.0.1:${relay.address().port}${ENDPOINT.pathname}`;
  const options = ["--url", url, "--scenario", scenario, "--spec-version", version, "--output-dir", folder];
  await once(spawn("conformance", ["server", ...options], { stdio: ["ignore", "ignore", "inherit"] }), "close");
  const checks = JSON.parse(readFileSync(join(folder, readdirSync(folder)[0], "checks.json"), "utf8"));
  rmSync(folder, { recursive: true });
  return checks;
}

const scenarios = execFileSync("conformance", ["list", "--server"], { encoding: "utf8" }).matchAll(/- (\S+) \[(.*)\]/g);
for (const [, scenario, versions] of [...scenarios].filter(([, scenario]) => applies(scenario))) {
  const eras = Object.keys(ERAS).filter((version) => versions.includes(version));
  assert.ok(eras.length, `${scenario} is of neither era, and the manual does not name it`);
  for (const version of eras) {
    test(`${scenario} at ${version}`, async () => {
      const checks = (await checksOf(scenario, version)).filter(({ id }) => applies(id));
      const faults = checks.filter(({ status }) => status !== "SUCCESS" && status !== "INFO");
      assert.deepEqual(
        faults.map(({ id, status, errorMessage }) => `${id}: ${status}: ${errorMessage}`),
        [],
      );
      assert.ok(checks.some(({ status }) => status === "SUCCESS"));
    });
  }
}

for (const [version, mode] of Object.entries(ERAS)) {
  test(`the TypeScript client calls a tool at ${version}`, async (context) => {
    const client = new Client({ name: "outside", version: "1" }, { versionNegotiation: { mode } });
    await client.connect(new StreamableHTTPClientTransport(ENDPOINT, { requestInit: { headers: AUTHORIZATION } }));
    context.after(() => client.close());
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    const source = readFileSync(new URL("../clients/workflow.yaml", import.meta.url), "utf8");
    const { structuredContent } = await client.callTool({
      name: "flowstate_compile",
      arguments: { file: { name: "w.yaml", source } },
    });
    assert.equal(structuredContent.workflow.name, "print-run");
  });
}
