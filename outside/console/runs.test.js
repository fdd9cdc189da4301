// The list of runs, and the page of one.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { deskTests } from "./browser.js";
import { eventually, flowfile } from "./desk.js";
import { billing, HELPER, MANY, refund, serveAgent, sync } from "./workflows.js";

const atDesk = deskTests();
const rowsAre = (page, count) => eventually(async () => (await page.locator("tbody tr").count()) === count);
const step = (page, name) => page.getByRole("treeitem").filter({ hasText: name });

atDesk("the list is live, and its search and filters are in the address", async ({ desk, page }) => {
  await page.sees("Inbox");
  await page.keyboard.type("gr");
  await page.sees("Nothing has run yet");
  for (const source of [sync(desk.shop), billing(desk.shop), refund(desk.shop)]) await desk.run(source);
  await rowsAre(page, 3);
  await page.keyboard.type("/OPERAT");
  await rowsAre(page, 1);
  await page.reload();
  await page.sees("stock-sync");
  await rowsAre(page, 1);
  await page.link("Failed").click();
  await page.sees("No run matches");
  assert.equal(new URL(page.url()).search, "?q=OPERAT&state=failed");
  await page.getByRole("searchbox").fill("no such key");
  await page.link("billing").click();
  await page.sees("Edit and resume…");
  await page.goBack();
  assert.equal(await page.getByRole("searchbox").inputValue(), "no such key");
});

atDesk("runs are cancelled and resumed in bulk, past one page, and a refusal is shown", async ({ desk, page }) => {
  desk.routes["/flaky"] = () => [404, {}];
  const flaky = flowfile("flaky", `steps: [{id: get, http: {url: "${desk.shop}/flaky"}}]`);
  await Promise.all(Array.from({ length: 55 }, () => desk.run(flaky)));
  await desk.run(billing(desk.shop));
  const open = [await desk.run(refund(desk.shop)), await desk.run(refund(desk.shop))];
  delete desk.routes["/flaky"];

  await page.visit("runs?state=failed");
  await page.getByLabel("Select this page").check();
  await page.button("Select all that match").click();
  await page.sees("56 runs selected");
  await page.button("Resume…").click();
  await page.confirm("Resume 56 runs");
  await page.sees("Resumed 55 runs. 1 refused:", "would fail the same way again");
  await eventually(async () => (await desk.rpc("List", { state: "completed", pageSize: 99 })).runs?.length === 55);

  await page.visit("runs");
  await page.link("Older").click();
  await page.link("Newest").waitFor();
  await page.link("Open").click();
  await rowsAre(page, 2);
  await page.getByLabel("Select this page").check();
  await page.button("Cancel…").click();
  await page.confirm("Cancel 2 runs");
  for (const id of open) assert.equal((await desk.ended(id)).status, "STATUS_CANCELED");
});

atDesk("a run opens at its failure, with each attempt, its source and an expression", async ({ desk, page }) => {
  desk.routes["/stock/south"] = () => [503, { reason: "counting" }];
  const id = await desk.run(sync(desk.shop));
  await page.visit(`runs/${id}`);
  const inspector = page.getByRole("region", { name: "Inspector" });
  await page.sees("each[2]/stock", "Attempt 1", "Attempt 2", "Source, from line", "undo lock");
  assert.match(await inspector.innerText(), /"url": "http:.*\/stock\/south"[^]*counting[^]*- id: stock\n {2}retry:/);
  assert.equal(await step(page, "[0]").getAttribute("aria-expanded"), "false");
  await page.getByLabel("Evaluate at this step").fill("region + ' ' + string(response.status_code)");
  await page.keyboard.press("Enter");
  await page.sees('"south 503"');
  await page.getByLabel("Evaluate at this step").fill("regoin");
  await page.keyboard.press("Enter");
  await inspector.getByRole("alert").getByText("regoin").waitFor();

  await page.getByRole("tree").focus();
  for (const key of ["ArrowUp", "ArrowRight", "ArrowRight", "ArrowDown"]) {
    const before = await page.getByRole("tree").innerHTML();
    await page.keyboard.press(key);
    await eventually(async () => (await page.getByRole("tree").innerHTML()) !== before);
  }
  await page.sees("each[1]/say", "INFO read east");
  assert.equal(new URL(page.url()).searchParams.get("step"), "each[1]/say");
});

atDesk("a run is followed live, and cancelled", async ({ desk, page }) => {
  const held = Promise.withResolvers();
  desk.routes["/orders/1042"] = () => held.promise;
  const id = await desk.run(refund(desk.shop), { wait: "0s" });
  await page.visit(`runs/${id}?step=order`);
  await page.sees("is under way");
  held.resolve([200, { total: 8400 }]);
  await page.sees('"total": 8400', "Refund order 1042?");
  await step(page, "review").getByRole("img", { name: "Waiting" }).waitFor();
  await page.button("Cancel…").click();
  await page.confirm("Cancel the run");
  await step(page, "review").getByRole("img", { name: "Stopped" }).waitFor();
});

atDesk("a typo is mended and the run finished, with one charge and under its own profile", async ({ desk, page }) => {
  await desk.save(billing(desk.shop), "--profile", "agent");
  const id = await desk.run("", { workflowName: "billing" });
  await page.visit(`runs/${id}`);
  await page.button("Resume…").click();
  await page.sees("would fail the same way again");
  await page.keyboard.press("Escape");
  await page.button("Edit and resume…").click();
  const editor = page.getByRole("textbox", { name: "Flowfile" });
  await editor.fill(billing(desk.shop, { typo: "id" }).replace("1900", "2000"));
  await page
    .getByRole("dialog")
    .getByText(/charge.*again/)
    .waitFor();
  assert.equal(await page.button("Resume").getAttribute("aria-disabled"), "true");
  await editor.fill(billing(desk.shop, { typo: "id" }));
  await page.sees(/Keeps\s*charge/, /Runs first\s*receipt/);
  await page.confirm("Resume");
  await step(page, "charge").getByRole("img", { name: "Kept from the run before" }).waitFor();
  await step(page, "receipt").getByRole("img", { name: "Completed" }).waitFor();
  assert.deepEqual(
    desk.requests.map(({ path }) => path),
    ["/charges", "/mail"],
  );
  assert.deepEqual(
    (await desk.rpc("List", {})).runs.map((run) => run.profile),
    ["agent", "agent"],
  );
});

atDesk("a run is downloaded as a test that passes", async ({ desk, page }) => {
  await page.visit(`runs/${await desk.run(sync(desk.shop))}`);
  await page.sees("stock-sync");
  const [download] = await Promise.all([page.waitForEvent("download"), page.button("Download as a test").click()]);
  writeFileSync(join(desk.folder, download.suggestedFilename()), readFileSync(await download.path()));
  writeFileSync(join(desk.folder, "stock-sync.yaml"), sync(desk.shop));
  assert.match(await desk.flow("test", "stock-sync.test.yaml"), /1 passed/);
});

atDesk(
  "an agent shows its turns and tokens, with a model and tools that were added in the settings",
  async ({ desk, page }) => {
    serveAgent(desk);
    await page.visit("settings/tools");
    await page.button("Add a server…").click();
    await page.getByLabel("Name").fill("notes");
    await page.getByLabel("URL").fill(`${desk.shop}/mcp`);
    await page.getByLabel("Bearer token").fill("notes-token");
    await page.confirm("Save");
    await page.sees("It has 1 tool");
    await page.link("Models").click();
    await page.button("Add a model…").click();
    const model = { Name: "fast", URL: `${desk.shop}/v1`, "Model id": "small", Key: "model-key" };
    for (const [label, text] of Object.entries(model)) await page.getByLabel(new RegExp(`^${label}`)).fill(text);
    await page.confirm("Save");
    await page.sees("small at http://127.0.0.1");

    const id = await eventually(() => desk.run(HELPER).catch(() => undefined));
    await page.visit(`runs/${id}`);
    await step(page, "270 tokens").click();
    await page.sees("Turn 1 · 120 tokens in, 15 out", 'notes.read {"page":"outage"}', "Turn 2", "The disk was full.");
    const keys = ["/mcp", "/v1/chat/completions"].map((path) => desk.sentTo(path).at(-1).headers.authorization);
    assert.deepEqual(keys, ["Bearer notes-token", "Bearer model-key"]);
  },
);

atDesk("a run of 10,000 steps puts only the rows in view on the page", async ({ desk, page }) => {
  const id = await desk.run(MANY);
  await desk.ended(id);
  await page.visit(`runs/${id}`);
  await step(page, "× 1,000").click();
  await step(page, "[1]").waitFor();
  await page.keyboard.press("End");
  await step(page, "[999]").and(page.locator("[aria-selected=true]")).waitFor();
  await page.keyboard.press("ArrowRight");
  await step(page, "twice").click();
  await page.sees('"value": 1998');
  assert.ok((await page.getByRole("treeitem").count()) < 100);
});
