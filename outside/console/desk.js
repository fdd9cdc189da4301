// A person's machine: a home folder, the service, and a server that stands in for a shop, a model and a channel.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";

import { FLOW } from "../flow.js";

/** Turns a hang into a failure. */
export const PATIENCE_MS = 60_000;

/** Gives what `look` gives, once that is something. */
export async function eventually(look) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await pause(50)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`this never held: ${look}`);
}

export function flowfile(name, rest) {
  return `edition: v2026.4\nname: ${name}\n${rest}\n`;
}

export class Desk {
  /** What the stand-in server was sent. */
  requests = [];
  /** Its answers by path, each a function that gives a status and a JSON body. */
  routes = {};
  folder = mkdtempSync(join(tmpdir(), "flowstate-"));
  env = {
    PATH: process.env.PATH,
    HOME: this.folder,
    XDG_CONFIG_HOME: join(this.folder, "config"),
    XDG_DATA_HOME: join(this.folder, "data"),
  };

  static async open({ allowsShop = true } = {}) {
    const desk = new Desk();
    desk.server = createServer(async (request, response) => {
      const sent = { method: request.method, path: request.url, headers: request.headers, body: await text(request) };
      desk.requests.push(sent);
      const [status, body] = (await desk.routes[sent.path.split("?")[0]]?.(sent)) ?? [200, { id: "ok_1" }];
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    });
    await once(desk.server.listen(0, "127.0.0.1"), "listening");
    desk.host = `127.0.0.1:${desk.server.address().port}`;
    desk.shop = `http://${desk.host}`;
    if (allowsShop) await desk.flow("allow", desk.host);
    await desk.up();
    desk.link = (await desk.flow("open", "--print")).trim();
    desk.token = desk.link.split("#token=")[1];
    return desk;
  }

  /** Starts the service, on the port that it had before if it has been up. */
  async up() {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const options = { env: this.env, stdio: ["ignore", "pipe", "ignore"] };
    this.service = spawn(FLOW, ["up", "--foreground", "--listen", listen], options);
    [this.url] = await once(createInterface(this.service.stdout), "line", { signal: AbortSignal.timeout(PATIENCE_MS) });
  }

  async kill() {
    if (this.service.kill("SIGKILL")) await once(this.service, "exit");
  }

  async flow(...words) {
    return (await promisify(execFile)(FLOW, words, { env: this.env, cwd: this.folder })).stdout;
  }

  async save(source, ...flags) {
    writeFileSync(join(this.folder, "saved.yaml"), source);
    await this.flow("save", "saved.yaml", ...flags);
  }

  async rpc(method, request) {
    const response = await fetch(`${this.url}/console/api/flowstate.v1.WorkflowService/${method}`, {
      method: "POST",
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json" },
      body: JSON.stringify(request),
    });
    const answer = await response.json();
    assert.ok(response.ok, JSON.stringify(answer));
    return answer;
  }

  /** Starts a run, and gives its id once it waits or has ended. */
  async run(source, request = {}) {
    return (await this.rpc("Run", { source, wait: "50s", ...request })).workflowId;
  }

  /** The run as `flow get` prints it, once it has ended. */
  async ended(workflowId) {
    await this.rpc("Get", { workflowId, wait: "50s", waitForEnd: true });
    return JSON.parse(await this.flow("get", workflowId, "-o", "json").catch((failure) => failure.stdout));
  }

  sentTo(path) {
    return this.requests.filter((request) => request.path === path);
  }

  /** Starts a run, and gives its id and the link that its gate's notification has. */
  async ask(source) {
    this.channel ??= await this.flow("notify", "add", "webhook", `${this.shop}/hook`, "--on", "gate.opened");
    const id = await this.run(source);
    const events = () => this.sentTo("/hook").flatMap(({ body }) => JSON.parse(body).data.events);
    return { id, link: (await eventually(() => events().find((event) => event.workflowId === id))).url };
  }

  async close() {
    await this.kill();
    this.server.close().closeAllConnections();
    rmSync(this.folder, { recursive: true });
  }
}
