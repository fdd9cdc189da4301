// What the card shows, and how it behaves as a view of its host.

import assert from "node:assert/strict";

import { staged } from "./staged.js";
import { QUESTION, RELEASE, batch, refund } from "./workflows.js";

const MARKUP = `<img src=x onerror="document.title='ran'"></h2><script>document.title='ran'</script> &amp; <b>**bold**</b>`;

const style = (stage, property) =>
  stage.card.locator("main").evaluate((card, name) => getComputedStyle(card)[name], property);
const textResult = (text) => ({ content: [{ type: "text", text }] });

staged("it shows the run, its starter and its gate, and calls nothing unasked", async (stage) => {
  await stage.run(refund(), { context: { timeZone: "Asia/Tokyo" } });
  const { runId } = await stage.get();
  await stage.sees(
    "Waiting for an answer",
    QUESTION,
    runId,
    "local-user (flowstate:local)",
    "Step review, signal decision",
  );
  await stage.sees(/Closes in 3 days · .* GMT\+9/, "No policy limits who may answer", "no proof that a person chose");
  assert.deepEqual(stage.calls, []);
});

staged("a gate that asks nothing has no controls", async (stage) => {
  await stage.run(RELEASE);
  await stage.sees(
    "Waiting for 3 answers",
    "Waiting for build-finished",
    "flowstate_signal",
    "No deadline",
    "checks#2/build",
  );
  assert.equal(await stage.button("Approve").count(), 2);
});

staged("it says when a question or the list of gates was cut", async (stage) => {
  await stage.run(batch(65, 65).replace("Ship parcel ${item}?", `\${item == 0 ? '${"long ".repeat(4000)}' : 'Ship?'}`));
  await stage.sees("its end is not shown", "More gates are open");
});

staged(
  "markup and reordering characters stay text, wherever they come from",
  {
    flags: ["--as-subject", MARKUP],
  },
  async (stage) => {
    await stage.run(refund({ prompt: `${MARKUP} pay \u202e0001$` }));
    assert.equal(await stage.card.getByRole("heading", { level: 2 }).textContent(), `${MARKUP} pay ⟨U+202E⟩0001$`);
    await stage.card.getByRole("textbox").fill(MARKUP);
    await stage.button("Approve").click();
    await stage.sees("The run completed");
    assert.equal(
      (await stage.text()).split(MARKUP).length - 1,
      4,
      "the prompt, the comment, the output and the starter",
    );
    assert.equal(await stage.card.locator("main :is(img, script, b)").count(), 0);
    assert.equal(await stage.card.title(), "Flowstate approval");
  },
);

staged("outputs of every type read as their author wrote them, and sensitive ones stay withheld", async (stage) => {
  await stage.run(`edition: v2026.3
name: outputs
steps: [{id: key, value: 4711}]
outputs:
  big: {value: "\${9007199254740993}"}
  empty: {value: "\${''}"}
  key: {value: "\${steps.key.value}", sensitive: true}
  nested: {value: "\${{'a': [1.5, null, 'b', false], 'c': []}}"}
  when: {value: "\${timestamp('2030-01-02T03:04:05Z')}"}
`);
  assert.deepEqual(await stage.card.locator(".outputs dd").allTextContents(), [
    "9007199254740993",
    '""',
    "[redacted: key]",
    '{"a": [1.5, null, "b", false], "c": []}',
    "2030-01-02T03:04:05Z",
  ]);
});

staged("results that hold no run, and messages from another frame, change nothing", async (stage) => {
  await stage.run(refund());
  const before = await stage.text();
  for (const text of ["not JSON", "null", '{"notice":""}']) await stage.hand(textResult(text));
  await stage.hand({ ...textResult("permission_denied: no"), isError: true });
  const params = textResult(JSON.stringify({ workflowId: "other", status: "STATUS_FAILED" }));
  await stage.card.evaluate(
    (params) =>
      new Promise((resolve) => {
        addEventListener("message", () => resolve());
        postMessage({ jsonrpc: "2.0", method: "ui/notifications/tool-result", params }, "*");
      }),
    params,
  );
  await stage.ping();
  assert.equal(await stage.text(), before);
});

staged("a run that cannot be read gives the server's reason", async (stage) => {
  await stage.show({ workflowId: "no-such-run" });
  await stage.sees("No run to show", "no-such-run");
});

staged("a cancelled call says so", async (stage) => {
  await stage.mount();
  await stage.page.evaluate(() => window.bridge.sendToolCancelled({ reason: "stopped by the user" }));
  await stage.sees("The call was cancelled: stopped by the user");
});

staged("a refused handshake says so", { endsDisconnected: true }, async (stage) => {
  await stage.mount({ refusal: "views are turned off" });
  await stage.sees("Not connected", "Views are turned off.", "flow signal");
  await stage.assertAccessible();
});

staged("it follows the host's theme and variables as they change", async (stage) => {
  await stage.run(refund(), { context: { theme: "dark" } });
  const dark = await style(stage, "backgroundColor");
  await stage.restyle({ theme: "light" });
  assert.deepEqual([dark, await style(stage, "backgroundColor")], ["rgb(28, 29, 33)", "rgb(255, 255, 255)"]);
  await stage.restyle({
    styles: { variables: { "--color-background-primary": "light-dark(#fffaf0, #201a10)", "--font-sans": "serif" } },
  });
  assert.deepEqual(
    [await style(stage, "backgroundColor"), await style(stage, "fontFamily")],
    ["rgb(255, 250, 240)", "serif"],
  );
  await stage.restyle({ theme: "dark", timeZone: "Not/AZone" });
  assert.equal(await style(stage, "backgroundColor"), "rgb(32, 26, 16)");
});

staged("it reports its height as it grows and shrinks", async (stage) => {
  await stage.run(refund());
  const height = await stage.fitted();
  await stage.card.getByRole("textbox").fill("one\ntwo\nthree");
  assert.ok((await stage.fitted()) > height);
  await stage.card.getByRole("textbox").fill("");
  assert.equal(await stage.fitted(), height);
});

staged("nothing overflows at 320 px", { width: 320 }, async (stage) => {
  const overflowing = () =>
    stage.card.locator("main *").evaluateAll((all) => {
      return all.filter((element) => element.getBoundingClientRect().right > 320).map((element) => element.outerHTML);
    });
  await stage.run(refund({ prompt: "W".repeat(120) }));
  await stage.card.getByRole("textbox").fill("x".repeat(400));
  assert.deepEqual(await overflowing(), []);
  await stage.assertAccessible();
  await stage.button("Reject").click();
  await stage.sees("The run completed");
  assert.deepEqual(await overflowing(), []);
});

staged("it answers teardown, and then sends nothing", { endsDisconnected: true }, async (stage) => {
  await stage.run(refund());
  assert.deepEqual(await stage.page.evaluate(() => window.bridge.teardownResource({})), {});
  const heard = await stage.page.evaluateHandle(() => {
    const heard = [];
    addEventListener("message", ({ data }) => heard.push(data));
    return heard;
  });
  await stage.button("Approve").click();
  await stage.card.evaluate(() => parent.postMessage("last", "*"));
  await stage.page.waitForFunction((heard) => heard.length, heard);
  assert.deepEqual(await heard.jsonValue(), ["last"]);
});
