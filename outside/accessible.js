import assert from "node:assert/strict";

import axe from "axe-core";

/** Runs every rule of axe, and those of WCAG 2.2 that it leaves off, on a page or a frame as it is. */
export async function assertAccessible(frame, name = "the page") {
  if (!(await frame.evaluate(() => "axe" in globalThis))) await frame.evaluate(axe.source);
  const { violations, isContrastJudged } = await frame.evaluate(async () => {
    const { violations, passes } = await globalThis.axe.run({ rules: { "target-size": { enabled: true } } });
    return { violations, isContrastJudged: passes.some(({ id }) => id === "color-contrast") };
  });
  const faults = violations.map(({ id, nodes }) => [name, id, nodes.map((node) => node.failureSummary + node.html)]);
  assert.deepEqual(faults, []);
  assert.ok(isContrastJudged, `axe could not judge the contrast of ${name}`);
}
