// Notifications as other people's software receives them.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";

import { Webhook } from "standardwebhooks";

import { Desk, eventually, flowfile } from "../console/desk.js";

const NTFY = join(import.meta.dirname, "../../target/outside/ntfy/bin/ntfy");
const PROMPT = 'Löschen? **34** "issues" <b>ü</b>\n✓';
const asking = (prompt) =>
  flowfile("triage", `steps: [{id: ask, wait_for_signal: {name: close, prompt: ${JSON.stringify(prompt)}}}]`);

test("the official library verifies a webhook, and refuses it once it is changed", async (t) => {
  const desk = await Desk.open();
  t.after(() => desk.close());
  const [key] = (await desk.flow("notify", "add", "webhook", `${desk.shop}/hook`)).match(/whsec_\S+/);
  const id = await desk.run(asking(PROMPT));
  const { body, headers } = await eventually(() => desk.sentTo("/hook")[0]);
  const { type, data } = new Webhook(key).verify(body, headers);
  assert.deepEqual([type, data.count, data.events[0].workflowId, data.events[0].text], ["gate.opened", 1, id, PROMPT]);
  assert.throws(() => new Webhook(key).verify(body.replace("34", "35"), headers));
});

test("a real ntfy server takes a question with its link, a very long one, and a summary", async (t) => {
  const desk = await Desk.open();
  const socketPath = join(desk.folder, "ntfy.sock");
  writeFileSync(join(desk.folder, "ntfy.yml"), `listen-http: "-"\nlisten-unix: ${socketPath}\n`);
  const ntfy = spawn(NTFY, ["serve", "--config", join(desk.folder, "ntfy.yml")], { env: desk.env, stdio: "ignore" });
  // It listens on a socket of its own, so that no test has to guess a free port. This passes the requests on.
  const front = createServer((asked, answer) => {
    const relay = request({ socketPath, method: asked.method, path: asked.url, headers: asked.headers }, (response) =>
      response.pipe(answer.writeHead(response.statusCode)),
    );
    pipeline(asked, relay).catch(() => answer.writeHead(502).end());
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  const topic = `http://127.0.0.1:${front.address().port}/night`;
  t.after(async () => {
    front.close().closeAllConnections();
    ntfy.kill();
    await once(ntfy, "exit");
    await desk.close();
  });
  const received = async (count) => {
    const lines = (await (await fetch(`${topic}/json?poll=1`)).text()).split("\n").filter(Boolean);
    return lines.length >= count && lines.map((line) => JSON.parse(line));
  };

  await desk.flow("notify", "add", "ntfy", topic);
  await desk.flow("notify", "public-url", "https://flow.example.com");
  await desk.run(asking(PROMPT));
  const [first] = await eventually(() => received(1));
  assert.deepEqual(
    [first.title, first.message, first.content_type],
    ["triage waits for your answer", PROMPT, undefined],
  );
  assert.match(first.click, /^https:\/\/flow\.example\.com\/gate\/#[\w-]+$/);
  assert.deepEqual([first.actions[0].action, first.actions[0].url], ["view", first.click]);

  await desk.run(asking('"é'.repeat(4000)));
  assert.match((await eventually(() => received(2)))[1].message, /^("é)+"?…$/);
  const each = `steps: [{id: each, for_each: {items: "\${lists.range(30)}", max_parallel: 30, steps: [{id: ask,
    wait_for_signal: {name: close, prompt: "Close \${item}? ${"é".repeat(900)}"}}]}}]`;
  await desk.run(flowfile("triage", each));
  const summary = (await eventually(() => received(3)))[2];
  assert.equal(summary.title, "30 questions wait for your answer");
  assert.match(summary.message, /^30 of triage\.(\n\ntriage: Close \d.*\nhttps:\S+){5}\n\nTo see them all: flow open$/);
});
