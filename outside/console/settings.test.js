// The pages of saved workflows, and the settings.

import assert from "node:assert/strict";

import { deskTests } from "./browser.js";
import { eventually, flowfile } from "./desk.js";
import { sync } from "./workflows.js";

const atDesk = deskTests();

atDesk("a workflow is reviewed, compared with its last version, and run", async ({ desk, page }) => {
  await page.visit("workflows");
  await page.sees("No workflow is saved");
  await desk.save(sync(desk.shop, "0 3 * * *"));
  await desk.save(sync(desk.shop));
  await page.link("stock-sync").click();
  await page.sees(
    `GET ${desk.shop}/stock/\${region}`,
    `Undo http DELETE ${desk.shop}/locks/`,
    "Only if inputs.publish",
  );
  await page.sees(
    "DELETE, GET, POST, PUT",
    "At 02:00, Monday through Friday (UTC)",
    /2:00\sAM UTC/,
    "It has not run yet",
  );
  await page.button("Pause").click();
  await page.sees("It is paused.");

  await page.link("Versions").click();
  await page.locator("del").getByText("0 3 * * *").waitFor();
  await page.locator("ins").getByText("0 2 * * 1-5").waitFor();

  await page.button("Run…").click();
  await page.getByLabel("regions").fill('["north", ]');
  await page.confirm("Run");
  await page.sees("This is not valid JSON");
  await page.getByLabel("regions").fill('["north"]');
  await page.getByLabel("publish").selectOption("No");
  await page.confirm("Run");
  await page.sees('"warehouses": 1');
  assert.deepEqual(desk.sentTo("/shop/stock"), []);
  await page.visit("workflows/stock-sync");
  await page.sees("Completed");
});

atDesk("a review shows what only a run decides, and what is not yet granted", async ({ desk, page }) => {
  const steps = `inputs: {api: {type: string, default: "https://api.example.com"}, to: {type: string}}
steps:
  - {id: usual, http: {url: "\${inputs.api}/a", bearer: "\${secret('user:API_KEY')}"}}
  - {id: any, http: {method: POST, url: "\${inputs.to}"}}
  - {id: clean, exec: {argv: [git, clean, -fd], dir: /srv}}`;
  await desk.save(flowfile("wide", steps), "--profile", "agent");
  await page.visit("workflows/wide");
  await page.sees("api.example.com or another, if an input says so", "Any that its profile allows", "user:API_KEY");
  await page.sees("git clean -fd", "flow allow api.example.com", "flow secret set API_KEY");
});

atDesk("hosts are allowed and revoked, and a secret is set and never sent back", async ({ desk, page }) => {
  const answers = [];
  page.on("response", (response) => answers.push(response.text().catch(() => "")));
  await page.visit("settings");
  await page.button("Allow a host…").click();
  await page.getByRole("textbox", { name: "Host" }).fill("not a host");
  await page.confirm("Save");
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await page.getByRole("textbox", { name: "Host" }).fill("api.example.com");
  await page.getByLabel("Methods").fill("get, head");
  await page.getByRole("checkbox", { name: "terminal" }).uncheck();
  await page.confirm("Save");
  await page.sees("host · GET, HEAD");
  assert.deepEqual((await desk.flow("permissions")).match(/\w+(?= +host +api\.example)/g), ["agent"]);
  await page.button("Revoke api.example.com").click();
  await page.confirm("Revoke");
  await eventually(async () => !(await desk.flow("permissions")).includes("api.example.com"));

  await page.link("Secrets").click();
  await page.button("Set a secret…").click();
  for (const [label, text] of [
    ["Name", "SHOP"],
    ["Value", "tok-77aa"],
    ["Hosts", desk.host],
  ])
    await page.getByLabel(label).fill(text);
  await page.confirm("Save");
  await page.sees(`sent to ${desk.host}`);
  await desk.ended(
    await desk.run(
      flowfile("keyed", `steps: [{id: a, http: {url: "${desk.shop}/k", bearer: "\${secret('user:SHOP')}"}}]`),
    ),
  );
  assert.equal(desk.sentTo("/k")[0].headers.authorization, "Bearer tok-77aa");
  await page.button("Remove SHOP").click();
  await page.confirm("Remove");
  await page.sees("No secret is set");
  await page.goto("about:blank");
  assert.doesNotMatch((await Promise.all(answers)).join(), /tok-77aa/);
});

atDesk("a channel is added, tested, shown when it is stuck, and removed", async ({ desk, page }) => {
  await page.visit("settings/notifications");
  await page.button("Add a channel…").click();
  await page.getByLabel("Kind").selectOption("webhook");
  await page.getByRole("dialog").getByLabel("URL").fill(`${desk.shop}/private-path`);
  await page.confirm("Add");
  await page.sees("whsec_");
  await page.button("Test webhook").click();
  await page.sees("A test was sent.");
  assert.equal(JSON.parse(desk.sentTo("/private-path")[0].body).type, "test");

  desk.routes["/private-path"] = () => [410, {}];
  await desk.run(flowfile("broken", "steps: [{id: a, value: '${1 / size([])}'}]"));
  await page.sees("1 notification waiting: its server answered 410 Gone");
  assert.doesNotMatch(await page.content(), /private-path/);
  await page.button("Change the public URL").click();
  await page.getByRole("dialog").getByLabel("URL").fill("https://flow.example.com/");
  await page.confirm("Save");
  await page.sees("https://flow.example.com/gate/");
  await page.button("Remove webhook").click();
  await page.confirm("Remove");
  await page.sees("Nobody is told");
});
