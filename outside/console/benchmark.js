// Times the console in Chromium, on a store of 100,000 runs and on a run of 10,000 steps.
// Usage: FLOW=target/release/flow node outside/console/benchmark.js

import { launchForDesk, newPage } from "./browser.js";
import { Desk, flowfile } from "./desk.js";
import { MANY } from "./workflows.js";

const RUNS = 100_000;
const IN_FLIGHT = 64;
const ROUNDS = 7;

/** One run in a hundred fails. Each has a label of its own. */
const ORDER = flowfile(
  "order",
  `inputs: {number: {type: int}}
labels: {customer: "c-\${inputs.number}-x"}
steps: [{id: a, log: {message: "\${100 / (inputs.number % 100)}"}}]`,
);

const desk = await Desk.open();
const browser = await launchForDesk();
const page = await newPage(browser, desk, []);

/** Prints the median and the slowest time from `act` until `selector` is on the page. */
async function time(name, prepare, act, selector) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await prepare();
    const began = performance.now();
    await act();
    // Playwright's own waiting looks less and less often, which would round the times up.
    await page.evaluate(async ([query, text]) => {
      const isThere = () => [...document.querySelectorAll(query)].some((it) => it.textContent.includes(text));
      while (!isThere()) await new Promise(requestAnimationFrame);
    }, selector);
    times.push(Math.round(performance.now() - began));
  }
  times.sort((a, b) => a - b);
  console.log(`| ${name} | ${times[(ROUNDS - 1) / 2]} ms | ${times.at(-1)} ms |`);
}

try {
  let started = 0;
  const start = async () => {
    while (started < RUNS) {
      await desk.rpc("Run", { source: ORDER, inputs: { number: { literal: { int64Value: ++started } } }, wait: "50s" });
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, start));
  const long = await desk.run(MANY);
  await desk.ended(long);

  const sizes = [];
  page.on("requestfinished", (request) => request.method() === "GET" && sizes.push(request.sizes()));
  await page.goto(desk.link);
  await page.sees("Failed");
  const bytes = (await Promise.all(sizes)).reduce((sum, size) => sum + size.responseBodySize, 0);
  page.removeAllListeners("requestfinished");
  console.log(`The first load is ${Math.round(bytes / 1000)} KB.\n\n| From | Median | Slowest |\n|---|---|---|`);

  const blank = () => page.goto("about:blank");
  const load = (name, path, selector) => time(name, blank, () => page.visit(path), selector);
  await load("Loading the inbox, with 1,000 failures", "", [".rows li", "order"]);
  await load("Loading the runs", "runs", ["tbody tr", "order"]);
  await load("Loading the failed runs", "runs?state=failed", ["tbody tr", "by zero"]);
  await load("Loading a search that only the oldest run matches", "runs?q=c-1-x", ["tbody tr", "c-1-x"]);
  await load("Loading the run of 10,000 steps", `runs/${long}`, [".step", "× 1,000"]);
  const open = () => page.visit(`runs/${long}`).then(() => page.sees("× 1,000"));
  const unfold = () => page.locator(".step").first().click();
  await time("Unfolding its loop", open, unfold, [".step", "[5]"]);
  const atEnd = async () => {
    await page.visit(`runs/${long}?step=each[999]/say_h`);
    await page.sees("Attempt 1");
    await page.getByRole("tree").focus();
  };
  await time("Inspecting its last step", atEnd, () => page.keyboard.press("End"), [".inspector pre", "id: say_i"]);
} finally {
  await browser.close();
  await desk.close();
}
