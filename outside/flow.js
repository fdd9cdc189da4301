// The `flow` under test, which FLOW names, behind the official TypeScript client.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

export const FLOW = process.env.FLOW ?? assert.fail("set FLOW to the path of the flow binary");

/** Starts `flow mcp` on a store of its own. */
export async function startFlow(flags = [], options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "flowstate-"));
  const store = join(folder, "store.db");
  const client = new Client({ name: "outside", version: "1" }, options);
  await client.connect(new StdioClientTransport({ command: FLOW, args: ["mcp", "--db", store, ...flags] }));
  return {
    client,
    store,
    /** The plain document of a call that succeeds. */
    async call(tool, toolArguments) {
      const result = await client.callTool({ name: `flowstate_${tool}`, arguments: toolArguments });
      assert.ok(!result.isError, JSON.stringify(result));
      return result.structuredContent ?? JSON.parse(result.content[0].text);
    },
    async close() {
      await client.close();
      rmSync(folder, { recursive: true });
    },
  };
}
