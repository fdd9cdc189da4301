// Shows the card of a real run as a host does: the tool names it, the server serves it, and its calls go to the server.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { buildSync } from "esbuild";
import { chromium } from "playwright-core";

import { assertAccessible } from "../accessible.js";
import { startFlow } from "../flow.js";

const APPS = { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } };
const OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"];
/** Turns a hang into a failure. */
const PATIENCE_MS = 60_000;
const PAGE = buildSync({ entryPoints: [join(import.meta.dirname, "page.js")], bundle: true, write: false })
  .outputFiles[0].text;

export function launch(...flags) {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "install Chromium, so that `chromium` is on the PATH");
  return chromium.launch({ executablePath, args: [...OFFLINE, ...flags] });
}

/** One `flow mcp`, and one page that can show a card. */
export class Stage {
  /** The calls that the card has made. */
  calls = [];
  /** Stands between the card and the server. */
  intercept = (_call, relay) => relay();
  /** Uncaught errors, refused loads and the like. */
  faults = [];

  static async open(browser, { flags = [], width = 640, margin = 0, scale = 1 } = {}) {
    const stage = new Stage();
    stage.flow = await startFlow(flags, { capabilities: { extensions: APPS } });
    const page = (stage.page = await browser.newPage({ viewport: { width, height: 900 }, deviceScaleFactor: scale }));
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => stage.faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && stage.faults.push(message.text()));
    page.on("request", (request) => stage.faults.push(`a request for ${request.url()}`));
    await page.exposeFunction("relay", (call) => {
      stage.calls.push(call);
      return stage.intercept(call, () => stage.flow.client.callTool(call));
    });
    await page.setContent(`<!doctype html><body style="margin: 0; padding: ${margin}px">`);
    await page.addScriptTag({ content: PAGE });
    return stage;
  }

  /** Starts a run, and shows its card once it has a gate or has ended. */
  async run(source, { request, ...mounting } = {}) {
    ({ workflowId: this.workflowId } = await this.flow.call("run", { source, wait: "30s", ...request }));
    await this.show({ workflowId: this.workflowId }, mounting);
    await this.card.getByText(this.workflowId, { exact: true }).waitFor();
  }

  async mount({ context, refusal } = {}) {
    const { tools } = await this.flow.client.listTools();
    const uri = tools.find((tool) => tool.name === "flowstate_get")._meta.ui.resourceUri;
    const [{ text: html }] = (await this.flow.client.readResource({ uri })).contents;
    const hostContext = { theme: "light", locale: "en-US", timeZone: "UTC", ...context };
    await this.page.evaluate((settings) => window.mount(settings), { html, hostContext, refusal });
    this.card = this.page.mainFrame().childFrames()[0];
  }

  /** Calls flowstate_get for the agent, and shows the card of its result. */
  async show(toolArguments, mounting) {
    const result = await this.flow.client.callTool({ name: "flowstate_get", arguments: toolArguments });
    await this.mount(mounting);
    await this.page.evaluate((input) => window.bridge.sendToolInput(input), { arguments: toolArguments });
    await this.hand(result);
  }

  hand(result) {
    return this.page.evaluate((result) => window.bridge.sendToolResult(result), result);
  }

  /** Resolves once the card has handled every message that the host has sent. */
  ping() {
    return this.page.evaluate(() => window.bridge.request({ method: "ping" }));
  }

  async restyle(changes) {
    await this.page.evaluate(async (changes) => {
      if (changes.theme) window.paint(changes.theme);
      await window.bridge.sendHostContextChange(changes);
    }, changes);
    await this.ping();
  }

  get(request) {
    return this.flow.call("get", { workflowId: this.workflowId, ...request });
  }

  button(name) {
    return this.card.getByRole("button", { name });
  }

  /** Waits until each of `texts` is visible. */
  async sees(...texts) {
    for (const text of texts) await this.card.getByText(text).filter({ visible: true }).first().waitFor();
  }

  text() {
    return this.card.locator("body").innerText();
  }

  /** Waits until the frame is as high as the card, and gives that height. */
  async fitted() {
    await this.card.waitForFunction(() => innerHeight === Math.ceil(document.body.getBoundingClientRect().height));
    return this.card.evaluate(() => innerHeight);
  }

  assertAccessible() {
    return assertAccessible(this.card, "the card");
  }

  async close() {
    await this.page.close();
    await this.flow.close();
  }
}
