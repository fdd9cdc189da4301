// Tests that each have a stage, and that end with a card that is accessible in both themes and has logged no error.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Stage, launch } from "./harness.js";

const browser = await launch();
after(() => browser.close());

export function staged(name, ...rest) {
  const [body, options] = rest.reverse();
  test(name, async (context) => {
    const stage = await Stage.open(browser, options);
    context.after(() => stage.close());
    await body(stage);
    if (!options?.endsDisconnected) {
      for (const theme of ["dark", "light"]) await stage.restyle({ theme }).then(() => stage.assertAccessible());
    }
    assert.deepEqual(stage.faults, []);
  });
}
