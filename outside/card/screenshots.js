// Saves a picture of the card in each state, light, dark and at 320 px: `node screenshots.js FOLDER`.
// docs/approval-card.png is `open-light.png`.

import { join } from "node:path";

import { Stage, launch } from "./harness.js";
import { FINANCE_ONLY, RELEASE, refund } from "./workflows.js";

const WIDTH = 640;
const MARGIN = 8;
const SCALE = 2;
const FLAGS = { terminal: ["--signals-from", "terminal"] };

async function approve(stage, source, outcome) {
  await stage.run(source);
  await stage.card.getByRole("textbox").first().fill("Within this month’s limit.");
  await stage.button("Approve").first().click();
  await stage.sees(outcome);
}

const STATES = {
  open: (stage) => stage.run(refund({ policy: FINANCE_ONLY })),
  completed: (stage) => approve(stage, refund(), "The run completed"),
  running: (stage) => approve(stage, refund({ after: "- {id: pay, sleep: 1h}" }), "is at step"),
  failed: (stage) =>
    approve(stage, refund({ after: "- {id: pay, value: '${steps.review.payload.amount}'}" }), "The run failed"),
  refused: (stage) => approve(stage, refund({ policy: FINANCE_ONLY }), "refused this answer"),
  several: (stage) => approve(stage, RELEASE, "Waiting for 2 answers"),
  missing: (stage) => stage.show({ workflowId: "no-such-run" }),
  terminal: (stage) => stage.run(refund()),
  async sending(stage) {
    stage.intercept = () => new Promise(() => {});
    await approve(stage, refund(), "Sending");
  },
  async lapsed(stage) {
    stage.intercept = (_call, relay) => stage.get({ wait: "30s", waitForEnd: true }).then(relay);
    await approve(stage, refund({ timeout: "3s" }), "has closed");
  },
};

const browser = await launch(`--force-device-scale-factor=${SCALE}`);
for (const [state, reach] of Object.entries(STATES)) {
  const stage = await Stage.open(browser, { width: WIDTH, margin: MARGIN, scale: SCALE, flags: FLAGS[state] });
  await reach(stage);
  await stage.page.mouse.move(0, 0);
  for (const [look, theme, width] of [
    ["light", "light", WIDTH],
    ["dark", "dark", WIDTH],
    ["narrow", "light", 320 + 2 * MARGIN],
  ]) {
    await stage.page.setViewportSize({ width, height: 1200 });
    await stage.restyle({ theme });
    await stage.fitted();
    await stage.page.locator("body").screenshot({ path: join(process.argv[2], `${state}-${look}.png`) });
  }
  await stage.close();
}
await browser.close();
