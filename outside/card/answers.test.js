// What the card sends, and what it says became of it.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { dirname } from "node:path";

import { FLOW } from "../flow.js";
import { staged } from "./staged.js";
import { FINANCE_ONLY, QUESTION, RELEASE, batch, refund } from "./workflows.js";

const signals = (stage) =>
  stage.calls.filter(({ name }) => /^flowstate_(signal|answer_gate)$/.test(name)).map((call) => call.arguments);

staged("approving sends the gate and the comment, and shows what the run did", async (stage) => {
  await stage.run(refund());
  await stage.card.getByRole("textbox").fill("  Within the limit. ");
  await stage.button("Approve").click();
  await stage.sees("“Approve” was delivered.", "Comment: Within the limit.", "The run completed");
  const namedValues = {
    approved: { literal: { boolValue: true } },
    comment: { literal: { stringValue: "Within the limit." } },
  };
  assert.deepEqual(signals(stage), [
    { workflowId: stage.workflowId, name: "decision", gate: "review", payload: { namedValues } },
  ]);
  assert.deepEqual((await stage.get()).runOutputs, { refunded: true, note: "Within the limit." });
  assert.match(await stage.text(), /refunded\s+true/);
  assert.equal(await stage.card.getByRole("button").count(), 0);
  await stage.page.waitForFunction(() => window.modelContext.at(-1)?.includes("approved=true to the gate review"));
});

staged("rejecting sends no empty comment", async (stage) => {
  await stage.run(refund());
  await stage.button("Reject").click();
  await stage.sees("“Reject” was delivered.", "The run completed");
  assert.deepEqual((await stage.get()).runOutputs, { refunded: false, note: "none" });
});

staged("the buttons are off while it sends, and delivered is not approved", async (stage) => {
  await stage.run(refund({ after: "- {id: pay, sleep: 1h}" }));
  const held = Promise.withResolvers();
  stage.intercept = (_call, relay) => held.promise.then(relay);
  await stage.button("Approve").dblclick();
  await stage.sees("Sending “Approve”…");
  assert.deepEqual(
    [await stage.button("Approve").isDisabled(), await stage.button("Reject").isDisabled()],
    [true, true],
  );
  await stage.assertAccessible();
  held.resolve();
  await stage.sees("“Approve” was delivered.", "The run is at step “pay”");
  assert.equal(signals(stage).length, 1);
  assert.doesNotMatch(await stage.text(), /approved|verified|attested/i);
});

staged("a run that fails after the answer says where and why", async (stage) => {
  await stage.run(refund({ after: "- {id: pay, value: '${steps.review.payload.amount}'}" }));
  await stage.button("Approve").click();
  await stage.sees("was delivered", "The run failed at step “pay”", 'step "pay": evaluating value', "no such key: amount");
});

staged("a refusal by policy gives the reason, and the buttons and the comment back", async (stage) => {
  await stage.run(refund({ policy: FINANCE_ONLY }));
  await stage.sees("A policy limits who may answer");
  await stage.card.getByRole("textbox").fill("Looks fine");
  await stage.button("Approve").click();
  await stage.sees("The server refused this answer.", "was refused by the workflow's signals: policy");
  assert.ok(await stage.button("Approve").isEnabled());
  assert.equal(await stage.card.getByRole("textbox").inputValue(), "Looks fine");
  assert.equal((await stage.get()).progress.pendingWaits.length, 1);
  assert.deepEqual(await stage.page.evaluate(() => window.modelContext), []);
});

staged(
  "a sender whom the policy admits answers through a server that takes signals from the card alone",
  {
    flags: ["--as-claim", "team=finance", "--signals-from", "card"],
  },
  async (stage) => {
    await stage.run(refund({ policy: FINANCE_ONLY }));
    await stage.button("Approve").click();
    await stage.sees("The run completed");
    assert.equal((await stage.get()).runOutputs.refunded, true);
  },
);

staged("a gate that lapsed after it was shown takes no answer", async (stage) => {
  await stage.run(refund({ timeout: "3s" }));
  await stage.get({ wait: "50s", waitForEnd: true });
  await stage.button("Approve").click();
  await stage.sees("This gate has closed.", "No answer from this card was delivered.", "The run completed");
  assert.equal((await stage.get()).runOutputs.refunded, false);
});

staged("a late answer does not go to the next gate on the same signal", async (stage) => {
  await stage.run(batch(2, 1));
  await stage.flow.call("answer_gate", { workflowId: stage.workflowId, name: "decision" });
  await stage.button("Approve").click();
  await stage.sees("This gate has closed.", "Ship parcel 1?");
  assert.deepEqual(
    (await stage.get()).progress.pendingWaits.map((gate) => gate.address),
    ["each[1]/ask"],
  );
});

staged("an old card does not answer a later run of the same entity", async (stage) => {
  const request = { entityKey: "order-17" };
  await stage.run(refund(), { request });
  await stage.flow.call("terminate", { workflowId: stage.workflowId });
  await stage.flow.call("run", { source: refund({ prompt: "Refund everything?" }), wait: "30s", ...request });
  await stage.button("Approve").click();
  await stage.sees(QUESTION, "This gate has closed.", "Refund everything?");
  assert.deepEqual(signals(stage), []);
  await stage.button("Approve").click();
  await stage.sees("was delivered", "The run completed");
});

staged("answering one gate of several leaves the others, and what was typed in them", async (stage) => {
  await stage.run(RELEASE);
  const [security, legal] = [/safe to ship/, /licences/].map((name) => stage.card.getByRole("group", { name }));
  await security.getByRole("textbox").fill("Half a thought");
  await legal.getByRole("button", { name: "Reject" }).click();
  await stage.sees("“Reject” was delivered.", "Waiting for 2 answers");
  assert.equal(await security.getByRole("textbox").inputValue(), "Half a thought");
  assert.deepEqual(
    (await stage.get()).progress.pendingWaits.map((gate) => gate.stepId),
    ["security", "build"],
  );
});

staged("an answer that the host does not relay can be sent again", async (stage) => {
  await stage.run(refund());
  const relayAll = stage.intercept;
  stage.intercept = () => Promise.reject(new Error("the user declined"));
  await stage.button("Approve").click();
  await stage.sees("This answer was not sent.", "The user declined.");
  await stage.assertAccessible();
  stage.intercept = relayAll;
  await stage.button("Approve").click();
  await stage.sees("The run completed");
});

staged("an answer that the host never acknowledges is not called undelivered", async (stage) => {
  await stage.page.clock.install();
  await stage.run(refund());
  const relayed = Promise.withResolvers();
  stage.intercept = (_call, relay) => (stage.calls.length > 1 ? relay() : new Promise(() => relayed.resolve(relay())));
  await stage.button("Approve").click();
  await relayed.promise;
  await stage.page.clock.fastForward("03:00");
  await stage.sees("This answer may not have arrived.");
  await stage.button("Approve").click();
  await stage.sees("This gate has closed.", "never said whether");
});

staged(
  "where signals come only from a terminal, it gives a command that works",
  {
    flags: ["--signals-from", "terminal"],
  },
  async (stage) => {
    await stage.run(batch(1, 1));
    assert.equal(await stage.button("Approve").count(), 0);
    await stage.assertAccessible();
    const command = await stage.card.getByText('"approved":true').innerText();
    execSync(command, { env: { PATH: dirname(FLOW), FLOWSTATE_DB: stage.flow.store } });
    await stage.get({ wait: "30s", waitForEnd: true });
    await stage.button("Refresh").click();
    await stage.sees("The run completed");
  },
);

staged("a delivered answer stays delivered when the run cannot be read again", async (stage) => {
  await stage.run(refund());
  stage.intercept = (call, relay) => (stage.calls.length === 2 ? Promise.reject(new Error("offline")) : relay());
  await stage.button("Approve").click();
  await stage.sees("“Approve” was delivered.", "this may be out of date");
  assert.ok(await stage.button("Approve").isDisabled());
  await stage.get({ wait: "30s", waitForEnd: true });
  await stage.button("Refresh").click();
  await stage.sees("The run completed");
  assert.doesNotMatch(await stage.text(), /out of date/);
});

staged("it works by keyboard, and Enter in the comment sends nothing", async (stage) => {
  await stage.run(refund({ policy: FINANCE_ONLY }));
  const press = async (...keys) => {
    for (const key of keys) await stage.page.keyboard.press(key);
  };
  const focused = (name) =>
    stage.card.waitForFunction((name) => document.activeElement.matches(`${name}:focus-visible`), name);
  for (const control of [".refresh", "textarea"]) await press("Tab").then(() => focused(control));
  await press("a", "Enter", "b", "Tab");
  await focused(".approve");
  await press("Tab", "Space");
  await stage.sees("The server refused this answer.");
  await focused(".reject");
  await press("Shift+Tab", "Enter");
  await stage.card.waitForFunction(() => document.activeElement.matches(".approve:enabled"));
  const sent = signals(stage).map(({ payload: { namedValues } }) => [
    namedValues.approved.literal.boolValue,
    namedValues.comment.literal.stringValue,
  ]);
  assert.deepEqual(sent, [
    [false, "a\nb"],
    [true, "a\nb"],
  ]);
});

staged("a gate's payload is a form, which is checked before it is sent", async (stage) => {
  await stage.run(`edition: v2026.4
name: refund
steps:
  - id: review
    wait_for_signal:
      name: decision
      prompt: Refund it?
      payload:
        cents: {type: int, required: true, description: How much.}
        method: {type: enum, values: [card, voucher], default: voucher}
        mail: {type: bool, default: false}
outputs:
  answer: {value: "\${steps.review.payload}"}`);
  await stage.button("Approve").click();
  await stage.sees("This is required.");
  await stage.assertAccessible();
  assert.deepEqual(signals(stage), []);
  await stage.card.getByLabel("cents").fill("1200");
  await stage.button("Approve").click();
  await stage.sees("The run completed");
  assert.deepEqual((await stage.get()).runOutputs.answer, { approved: true, cents: 1200, method: "voucher", mail: false });
});
