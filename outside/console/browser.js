// A browser at a desk. Every test also fails on a script's error, a breach of the CSP or a request to anywhere else.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { assertAccessible } from "../accessible.js";
import { launch } from "../card/harness.js";
import { Desk, PATIENCE_MS } from "./desk.js";

export const WIDE = { width: 1280, height: 800 };
export const NARROW = { width: 360, height: 740 };

export function launchForDesk() {
  return launch("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
}

/** A page that has not signed in. `faults` gets what goes wrong in it, and requests that `desk.elsewhere` does not allow. */
export async function newPage(browser, desk, faults, options = {}) {
  const page = await browser.newPage({ viewport: WIDE, locale: "en-US", timezoneId: "UTC", ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a script said ${dialog.message()}`));
  page.on("console", (message) => {
    // The browser also logs each RPC that is refused, and the page shows those.
    if (message.type() === "error" && !message.text().startsWith("Failed to load")) faults.push(message.text());
  });
  page.on("request", (request) => {
    const isElsewhere = !request.url().includes(desk.url) && !desk.elsewhere?.(request);
    if (isElsewhere) faults.push(`a request for ${request.url()}`);
  });
  return Object.assign(page, {
    button: (name) => page.getByRole("button", { name, exact: true }).filter({ visible: true }),
    link: (name) => page.getByRole("link", { name, exact: true }),
    /** Presses a button of the open dialog. */
    confirm: (name) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click(),
    visit: (path) => page.goto(`${desk.url}/console/${path}`),
    async sees(...texts) {
      for (const text of texts) await page.getByText(text).filter({ visible: true }).first().waitFor();
    },
  });
}

/** Checks the page wide and narrow, light and dark. With SCREENSHOTS=FOLDER, it also saves a picture of each. */
export async function look(page, name) {
  for (const [size, viewport] of Object.entries({ wide: WIDE, narrow: NARROW })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      const path = process.env.SCREENSHOTS && join(process.env.SCREENSHOTS, `${name}-${size}-${colorScheme}.png`);
      if (path) await page.screenshot({ path, fullPage: !(await page.getByRole("dialog").count()) });
      await assertAccessible(page, `${name}, ${size}, ${colorScheme}`);
    }
    assert.ok(
      (await page.evaluate(() => document.documentElement.scrollWidth)) <= viewport.width,
      `${name} is too wide`,
    );
  }
}

/** Gives the function that declares a test with a fresh desk, and a page that `flow open` has signed in. */
export function deskTests() {
  let browser;
  before(async () => (browser = await launchForDesk()));
  after(() => browser.close());
  return (name, body, options) =>
    test(name, async (t) => {
      const desk = await Desk.open(options);
      const faults = [];
      const pages = [];
      const stranger = async (options) => pages[pages.push(await newPage(browser, desk, faults, options)) - 1];
      t.after(() => Promise.all([desk.close(), ...pages.map((page) => page.close())]));
      const page = await stranger();
      await page.goto(desk.link);
      await body({ desk, page, stranger });
      assert.deepEqual(faults, []);
    });
}
