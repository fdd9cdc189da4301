// Every page, wide and narrow, light and dark. With SCREENSHOTS=FOLDER, it also saves a picture of each.

import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";

import { deskTests, look } from "./browser.js";
import { eventually } from "./desk.js";
import { billing, fetching, HELPER, refund, RELEASE, serveAgent, sync } from "./workflows.js";

const atDesk = deskTests();

/** Each entry is a name, a path, a text that shows that the page has loaded, and any button to press and its text. */
async function lookAtEach(page, entries) {
  for (const [name, path, text, button, more] of entries) {
    await page.visit(path);
    await page.sees(text);
    if (button) await page.button(button).click();
    if (more) await page.sees(more);
    await page.getByText("Loading…").first().waitFor({ state: "detached" });
    await look(page, name);
  }
}

atDesk(
  "the first load is small, and the empty pages say what to do",
  async ({ desk, page, stranger }) => {
    const fresh = await stranger();
    const sizes = [];
    fresh.on("requestfinished", (request) => sizes.push(request.sizes()));
    await fresh.goto(`${desk.url}/console/`, { waitUntil: "networkidle" });
    const bytes = (await Promise.all(sizes)).reduce((sum, size) => sum + size.responseBodySize, 0);
    assert.ok(bytes > 20_000 && bytes < 300_000, `${bytes} bytes`);
    await look(fresh, "signed-out");
    await lookAtEach(page, [
      ["empty-inbox", "", "Nothing needs you"],
      ["empty-runs", "runs", "Nothing has run yet"],
      ["empty-workflows", "workflows", "No workflow is saved"],
      ["empty-notifications", "settings/notifications", "Nobody is told"],
    ]);
  },
  { allowsShop: false },
);

atDesk("every page fits, and axe finds nothing", async ({ desk, page, stranger }) => {
  const slow = (milliseconds) => () => pause(milliseconds, [200, { id: "lk_7", count: 112 }]);
  const delays = { "/locks": 90, "/prices": 260, "/catalog": 420, "/stock/north": 180, "/stock/east": 240 };
  for (const [path, milliseconds] of Object.entries(delays)) desk.routes[path] = slow(milliseconds);
  serveAgent(desk);
  await desk.flow("tools", "add", "notes", `${desk.shop}/mcp`);
  await desk.flow("model", "add", "fast", "--api", "chat", "--url", `${desk.shop}/v1`, "--id", "small");
  await desk.flow("allow", "api.example.com", "--method", "GET", "--rate", "5/s");
  await desk.save(sync(desk.shop, "0 3 * * *"));
  await desk.save(sync(desk.shop));
  await desk.save(refund(desk.shop));
  await desk.run("", { workflowName: "stock-sync" });
  desk.routes["/stock/south"] = () => pause(150, [503, { reason: "The warehouse is being counted." }]);
  const failed = await desk.run("", { workflowName: "stock-sync" });
  const helper = await eventually(() => desk.run(HELPER).catch(() => undefined));
  const typo = await desk.run(billing(desk.shop, { top: "on_failure: hold" }));
  await desk.run(RELEASE);
  await desk.run(fetching(`http://localhost:${desk.server.address().port}/`));
  const { id: waiting, link } = await desk.ask(refund(desk.shop));

  await lookAtEach(page, [
    ["inbox", "", "Ship 4.2.0"],
    ["runs", "runs", "stock-sync"],
    ["run-failed", `runs/${failed}`, "Attempt 2"],
    ["run-waiting", `runs/${waiting}`, "Choose a step"],
    ["run-agent", `runs/${helper}?step=fix`, "Turn 2"],
    ["resume", `runs/${typo}`, "Source, from line", "Edit and resume…", "would fail the same way"],
    ["workflows", "workflows", "stock-sync"],
    ["workflow", "workflows/stock-sync", "Monday through Friday"],
    ["versions", "workflows/stock-sync?tab=versions", "From line"],
    ["source", "workflows/refund?tab=source", "The Flowfile"],
    ["run-form", "workflows/stock-sync", "Monday through Friday", "Run…", "regions"],
    ["permissions", "settings", "api.example.com"],
    ["secrets", "settings/secrets", "No secret is set", "Set a secret…"],
    ["tools", "settings/tools", "notes"],
    ["models", "settings/models", "fast"],
    ["notifications", "settings/notifications", "gate.opened"],
  ]);
  await page.visit("runs");
  await page.getByLabel("Select this page").check();
  await look(page, "bulk");

  const phone = await stranger();
  await phone.goto(link);
  await phone.getByLabel("cents").fill("8400");
  await look(phone, "gate");
  await phone.button("Approve").click();
  await phone.sees("Completed");
  await look(phone, "gate-answered");
  await phone.goto(link);
  await phone.sees("has been answered");
  await look(phone, "gate-closed");
});
