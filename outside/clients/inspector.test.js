// The official inspector finds nothing that a host could trip on in any tool's schema.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { FLOW } from "../flow.js";

const EVERY_INPUT = `edition: v2026.3
name: every-input
inputs:
  text: {type: string, required: true, description: Some text., min_len: 1, max_len: 9}
  count: {type: int, default: 1, must: this > 0}
  ratio: {type: float, default: 0.5}
  flag: {type: bool}
  items: {type: list, max_items: 3}
  record: {type: struct}
  colour: {type: enum, values: [red, green], default: red}
  token: {type: string, sensitive: true}
steps: [{id: echo, value: "\${inputs.text}"}]
outputs:
  echo: {value: "\${steps.echo.value}"}
`;

const folder = mkdtempSync(join(tmpdir(), "flowstate-"));
after(() => rmSync(folder, { recursive: true }));
const workflows = join(folder, "workflows");
cpSync(new URL("workflow.yaml", import.meta.url), join(workflows, "print-run.yaml"));
writeFileSync(join(workflows, "every-input.yaml"), EVERY_INPUT);

/** Keeps the inspector away from the developer's own settings and keychain. */
const env = { PATH: process.env.PATH, HOME: folder, MCP_INSPECTOR_SECRET_STORE: "memory" };

/** Lists the tools of `flow mcp`. */
function inspect(...options) {
  const config = join(folder, "servers.json");
  const flow = { command: FLOW, args: ["mcp", "--db", join(folder, "store.db"), "--workflows", workflows] };
  writeFileSync(config, JSON.stringify({ mcpServers: { flow } }));
  const command = ["--cli", "--config", config, "--server", "flow", "--method", "tools/list", ...options];
  const ran = spawnSync("mcp-inspector", command, { env, encoding: "utf8" });
  assert.equal(ran.status, 0, ran.stderr);
  return ran;
}

for (const era of ["legacy", "modern"]) {
  test(`--strict has no error and no warning in the ${era} era`, () => {
    const { stdout, stderr } = inspect("--strict", "--protocol-era", era);
    const names = JSON.parse(stdout).tools.map((tool) => tool.name);
    for (const name of ["flowstate_run", "print-run", "every-input"])
      assert.ok(names.includes(name), `${name} in ${names}`);
    assert.doesNotMatch(stderr, /\b(errors?|warnings?)\b/i);
  });
}

test("only flowstate_get has a view, which asks for nothing", () => {
  const views = inspect("--app-info", "--advertise-apps")
    .stdout.trim()
    .split("\n")
    .map(JSON.parse)
    .filter((tool) => tool.hasApp);
  assert.deepEqual(
    views.map(({ toolName, resourceUri, csp, permissions }) => [toolName, resourceUri, csp, permissions]),
    [["flowstate_get", "ui://flowstate/approval-card", undefined, undefined]],
  );
});
