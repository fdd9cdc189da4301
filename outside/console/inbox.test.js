// The inbox, the frame around it, and the page for one gate.

import assert from "node:assert/strict";

import { deskTests, NARROW } from "./browser.js";
import { flowfile } from "./desk.js";
import { billing, fetching, MARKUP, refund, RELEASE } from "./workflows.js";

const atDesk = deskTests();

atDesk("a question appears by itself, and its form is checked and sent", async ({ desk, page }) => {
  await page.sees("Nothing needs you");
  assert.equal(page.url(), `${desk.url}/console/`, "the token stayed in the address");
  const id = await desk.run(refund(desk.shop));
  await page.sees("Refund order 1042?", "in 20 hours");
  await page.button("Approve").click();
  await page.sees("This is required.");
  await page.getByLabel("cents").fill("1,200");
  await page.button("Approve").click();
  await page.sees("Write a whole number");
  await page.getByLabel("cents").fill("9000");
  await page.button("Approve").click();
  await page.sees("the gate stays open");

  await page.getByLabel("cents").fill("1200");
  await page.getByLabel("method").selectOption("voucher");
  await page.getByLabel("Comment").fill("Half of it.");
  await desk.run(RELEASE);
  await page.sees("Ship 4.2.0");
  await page.getByRole("article").filter({ hasText: "Refund" }).getByRole("button", { name: "Approve" }).click();
  assert.equal((await desk.ended(id)).status, "STATUS_COMPLETED");
  const sent = desk.sentTo("/refunds").map(({ body }) => JSON.parse(body));
  assert.deepEqual(sent, [{ approved: true, cents: 1200, comment: "Half of it.", method: "voucher" }]);
});

atDesk("a form sends each type as it was typed", async ({ desk, page }) => {
  const id = await desk.run(
    flowfile(
      "types",
      `steps:
  - id: ask
    wait_for_signal:
      name: go
      prompt: Go?
      payload:
        big: {type: int}
        ratio: {type: float}
        sure: {type: bool, required: true}
        note: {type: string, default: usual}
        at: {type: timestamp}
        wait: {type: duration}
        rows: {type: list}
        unset: {type: int, default: 7}
outputs:
  seen:
    value: >-
      \${[steps.ask.payload].map(p, [string(p.big), p.ratio, p.sure, p.note, string(p.at), string(p.wait),
      string(p.rows[0]), type(p.rows[1].n) == double, p.unset])[0]}`,
    ),
  );
  const typed = { big: "9007199254740993", ratio: ".5", note: "", at: "2031-05-04T03:02", wait: "90m" };
  for (const [name, text] of Object.entries(typed)) await page.getByLabel(new RegExp(`^${name}`)).fill(text);
  await page.getByLabel("rows").fill('[9007199254740995, {"n": 2.0}]');
  await page.getByLabel("sure").selectOption("No");
  await page.button("Approve").click();
  const seen = ["9007199254740993", 0.5, false, "", "2031-05-04T03:02:00Z", "5400s", "9007199254740995", true, 7];
  assert.deepEqual((await desk.ended(id)).runOutputs, { seen });
});

atDesk("a quorum shows its count, and a rejection needs no form", async ({ desk, page }) => {
  const id = await desk.run(RELEASE);
  await page.sees("0 of 2 approvals");
  await page.button("Approve").click();
  await page.sees("1 of 2 approvals");
  await desk.flow("signal", id, "ship", "--data", '{"approved":true}', "--as-subject", "second");
  await page.sees("Nothing needs you");

  const rejected = await desk.run(refund(desk.shop));
  await page.button("Reject").click();
  await desk.ended(rejected);
  assert.deepEqual(desk.sentTo("/refunds"), []);
});

atDesk(
  "a host is denied, allowed for one run, and allowed always",
  async ({ desk, page }) => {
    const decide = async (choice) => {
      const id = await desk.run(fetching(`${desk.shop}/a`));
      await page.sees(`Allow requests to ${desk.host}?`, "on this machine or on a private network");
      await page.button(choice).click();
      await page.button(choice).waitFor({ state: "detached" });
      return desk.ended(id);
    };
    assert.equal((await decide("No")).error.kind, "PolicyDenied");
    assert.equal((await decide("For this run")).status, "STATUS_COMPLETED");
    assert.doesNotMatch(await desk.flow("permissions"), /127\.0\.0\.1/);
    assert.equal((await decide("Always")).status, "STATUS_COMPLETED");
    assert.match(await desk.flow("permissions"), /terminal +host +127\.0\.0\.1/);
    assert.equal(desk.sentTo("/a").length, 2);
  },
  { allowsShop: false },
);

atDesk("failed and held runs are listed, and a failure can be dismissed", async ({ desk, page }) => {
  await desk.run(billing(desk.shop));
  await desk.run(billing(desk.shop, { top: "on_failure: hold", typo: "code" }));
  await page.sees("no such key: idd", "no such key: code", "Held");
  await page.button("Dismiss the failure of billing").click();
  await page.reload();
  await page.sees("no such key: code");
  assert.equal(await page.getByText("no such key: idd").count(), 0);
});

atDesk("markup stays text on every page", async ({ desk, page, stranger }) => {
  const source = flowfile(
    "hostile",
    `description: "${MARKUP}"
labels: {note: "${MARKUP}"}
inputs: {text: {type: string, default: "${MARKUP}", description: "${MARKUP}"}}
errors: {Stop: {}}
steps:
  - {id: say, description: "${MARKUP}", log: {message: "\${inputs.text}"}}
  - id: ask
    wait_for_signal:
      name: go
      prompt: "${MARKUP} \\u202Eevil"
      payload: {pick: {type: enum, values: ["<b>x</b>"], description: "${MARKUP}"}}
  - {id: stop, fail: {error: Stop, message: "\${inputs.text}"}}`,
  );
  await desk.save(source);
  const { id, link } = await desk.ask(source);
  const isText = async (page) => {
    await page.sees(MARKUP);
    assert.equal(await page.locator("main :is(script, b, img[src=x], a[href*='x.test'])").count(), 0);
  };
  for (const path of [
    "",
    "runs",
    `runs/${id}?step=say`,
    "workflows",
    "workflows/hostile",
    "workflows/hostile?tab=versions",
  ]) {
    await page.visit(path);
    await isText(page);
  }
  const phone = await stranger();
  await phone.goto(link);
  await isText(phone);
  await phone.sees("⟨U+202E⟩evil");
  await phone.button("Approve").click();
  await page.visit("");
  await page.sees("Failed");
  await isText(page);
});

atDesk("an open page lives through a restart, with what was typed", async ({ desk, page }) => {
  const id = await desk.run(refund(desk.shop));
  await page.getByLabel("cents").fill("300");
  await desk.kill();
  await page.sees("Flowstate is not answering");
  await page.button("Approve").click();
  await page.sees("Flowstate did not answer");
  await desk.up();
  await desk.run(RELEASE);
  await page.sees("Ship 4.2.0");
  assert.equal(await page.getByText("Flowstate is not answering").count(), 0);
  await page.getByRole("article").filter({ hasText: "Refund" }).getByRole("button", { name: "Approve" }).click();
  await desk.ended(id);
  assert.equal(JSON.parse(desk.sentTo("/refunds")[0].body).cents, 300);
});

atDesk(
  "a browser sees nothing without the token, and a new token signs the others out",
  async ({ desk, page, stranger }) => {
    await desk.run(RELEASE);
    const other = await stranger();
    await other.goto(desk.url);
    await other.sees("This browser is not signed in", "flow open");
    await other.goto((await desk.flow("open", "--print", "--new-token")).trim());
    await other.sees("Ship 4.2.0");
    await page.reload();
    await page.sees("This browser is not signed in");
  },
);

atDesk("a link answers once, and then shows what the run did to whoever answered", async ({ desk, stranger }) => {
  const { id, link } = await desk.ask(refund(desk.shop));
  const [phone, second] = [await stranger({ viewport: NARROW }), await stranger()];
  for (const page of [phone, second]) {
    await page.goto(link);
    await page.sees("refund asks", "Refund order 1042?", "Started by the local user", "Closes in 20 hours");
  }
  assert.equal((await desk.rpc("Get", { workflowId: id })).progress.pendingWaits.length, 1, "loading the page decided");
  // The second page does not hear that the gate has closed.
  await second.route("**/GetGate", (route) => route.abort());
  await second.getByLabel("cents").fill("1");
  await phone.getByLabel("cents").fill("8400");
  await phone.button("Approve").click();
  await phone.sees("Approved", "Completed", "pay");
  await phone.reload();
  await phone.sees("Your answer was taken", "pay");

  await second.unroute("**/GetGate");
  await second.reload();
  await second.sees("This question has been answered");
  assert.doesNotMatch(await second.locator("body").innerText(), /refund|pay/i);
  const again = await fetch(`${desk.url}/gate/api/flowstate.v1.GateService/AnswerGate`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ link: link.split("#")[1] }),
  });
  assert.match((await again.json()).message, /closed, so the answer was not taken/);
  assert.deepEqual(
    desk.sentTo("/refunds").map(({ body }) => JSON.parse(body).cents),
    [8400],
  );
  assert.equal((await desk.ended(id)).outputs.steps.review.sender.identity.issuer, "flowstate:link");
  await phone.visit("");
  await phone.sees("This browser is not signed in");
});

atDesk("a lapsed, a cancelled and a damaged link say so", async ({ desk, stranger }) => {
  const phone = await stranger({ viewport: NARROW });
  await phone.goto((await desk.ask(refund(desk.shop, { timeout: "2s" }))).link);
  await phone.sees("This question has lapsed");
  const { id, link } = await desk.ask(refund(desk.shop));
  await phone.goto(link);
  await phone.sees("Refund order 1042?");
  await desk.flow("cancel", id);
  await phone.sees("This question is closed");
  await phone.goto(link.slice(0, -4));
  await phone.sees("This link is not valid");
});

atDesk("a gate with a policy needs a browser that is signed in", async ({ desk, page, stranger }) => {
  const top = "signals: {decision: {allow: [{subject: 'flowstate:local#local-user'}]}}";
  const { link } = await desk.ask(refund(desk.shop, { top }));
  const phone = await stranger({ viewport: NARROW });
  await phone.goto(link);
  await phone.sees("a link is not enough");
  assert.equal(await phone.getByRole("button").count(), 0);
  await page.goto(link);
  await page.button("Reject").click();
  await page.sees("Rejected", "Completed");
});
