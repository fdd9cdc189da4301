// A team's server: signing in through a real OpenID provider and with `flow token`, in a browser and in a terminal.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { promisify } from "node:util";

import Provider from "oidc-provider";

import { FLOW } from "../flow.js";
import { launchForDesk, look, newPage } from "./browser.js";
import { flowfile, PATIENCE_MS } from "./desk.js";

const GROUPS = { controller: ["finance", "staff"], treasurer: ["finance"], auditor: ["staff"], visitor: [] };
const PAYOUT = flowfile(
  "payout",
  `signals:
  pay: {allow: "\${'finance' in sender.identity.claims.access.groups}"}
steps:
  - id: review
    wait_for_signals: {name: pay, prompt: Pay invoice 77?, quorum: {approve: 2}}`,
);

const folder = mkdtempSync(join(tmpdir(), "flowstate-"));
const env = { PATH: process.env.PATH, HOME: folder, XDG_CONFIG_HOME: folder, XDG_DATA_HOME: folder };
const flow = async (words, more = {}) =>
  (await promisify(execFile)(FLOW, words, { env: { ...env, ...more }, cwd: folder })).stdout.trim();
const firstLine = async (stream) =>
  (await once(createInterface(stream), "line", { signal: AbortSignal.timeout(PATIENCE_MS) }))[0];

const listener = createServer();
const faults = [];
let browser, server, url, issuer, clerk;
let renewals = 0;

/** Its access tokens are JWTs that last 20 seconds, so every use renews one. A refresh token is good once. */
function provider() {
  const grants = ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"];
  const client = { client_id: "flowstate", token_endpoint_auth_method: "none", grant_types: grants };
  const api = { scope: "runs", audience: "flowstate-api", accessTokenFormat: "jwt", accessTokenTTL: 20 };
  return new Provider(issuer, {
    clients: [{ ...client, redirect_uris: [`${url}/console/signed-in`] }],
    features: {
      deviceFlow: { enabled: true },
      resourceIndicators: { enabled: true, getResourceServerInfo: () => api },
    },
    issueRefreshToken: () => true,
    rotateRefreshToken: true,
    extraTokenClaims: (_, token) => ({ access: { groups: GROUPS[token.accountId] } }),
  }).on("grant.success", ({ oidc }) => (renewals += oidc.params.grant_type === "refresh_token" ? 1 : 0));
}

before(async () => {
  await once(listener.listen(0, "127.0.0.1"), "listening");
  issuer = `http://127.0.0.1:${listener.address().port}`;
  writeFileSync(join(folder, "payout.yaml"), PAYOUT);
  writeFileSync(
    join(folder, "auth.yaml"),
    `issuers:
  - name: staff
    issuer: ${issuer}
    audiences: [flowstate-api]
    require: [{claim: scope, any_of: [runs]}]
    client_id: flowstate
    scopes: [openid, runs]
    sign_in_parameters: {resource: "urn:flowstate"}
    role_claim: access.groups
    role_map: {finance: approver, staff: viewer}
`,
  );
  clerk = { FLOWSTATE_TOKEN: await flow(["token", "create", "clerk"]) };
  const flags = ["--auth-policy", "auth.yaml", "--identity-claim", "access.groups", "--listen", "127.0.0.1:0"];
  const { promise: handler, resolve: serve } = Promise.withResolvers();
// The provider must know the server's address, so the server's first request waits for it.
listener.on("request", async (request, response) => (await handler)(request, response));
server = spawn(FLOW, ["server", ...flags], { env, cwd: folder, stdio: ["ignore", "pipe", "ignore"] });
  env.FLOWSTATE_ADDRESS = url = await firstLine(server.stdout);
  serve(provider().callback());
  browser = await launchForDesk();
  });

after(async () => {
  await browser.close();
  if (server.kill("SIGKILL")) await once(server, "exit");
  listener.close().closeAllConnections();
  rmSync(folder, { recursive: true });
});

async function stranger() {
  // The provider's pages ask for a font, which the browser cannot look up.
const elsewhere = (request) => request.url().startsWith(issuer) || request.frame().url().startsWith(issuer);
const page = await newPage(browser, { url, elsewhere }, faults);
  await page.visit("");
  return page;
}

/** Fills in the provider's own forms. */
async function identify(page, login) {
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await page.button("Sign-in").click();
  await page.button("Continue").click();
}

async function signedIn(login) {
  const page = await stranger();
  await page.button("Sign in with staff").click();
  await identify(page, login);
  return page;
}

async function startPayout() {
  return JSON.parse(await flow(["run", "payout.yaml", "--detach", "-o", "json"], clerk)).workflowId;
}

test("two people sign in through the provider and meet a quorum, while a viewer watches", async () => {
  const id = await startPayout();
  const auditor = await signedIn("auditor");
  await auditor.sees("Pay invoice 77?", "viewer", "Your role cannot answer");
  await look(auditor, "viewer");
  assert.equal(await auditor.button("Approve").count(), 0);
  assert.equal(await auditor.link("Settings").count(), 0);
  for (const login of ["controller", "treasurer"]) {
    const page = await signedIn(login);
    await page.sees(login, "approver");
    assert.equal(page.url(), `${url}/console/`);
    await page.button("Approve").click();
    await page.sees("Approved.");
    await page.close();
  }
  await flow(["watch", id], clerk);
  await auditor.getByText("Pay invoice 77?").waitFor({ state: "detached" });
  assert.ok(renewals > 0);
  await auditor.button("Sign out").click();
  await auditor.sees("Sign in to Flowstate");
  assert.deepEqual(faults, []);
});

test("somebody with no role is told so, and an answer that this tab did not ask for is not taken", async () => {
  const page = await signedIn("visitor");
  await page.sees("auth policy does not admit you");
  await look(page, "sign-in");
  await page.visit("signed-in?code=planted&state=planted");
  await page.sees("was not begun in this tab");
});

test("a token signs a browser in until it is revoked", async () => {
  const page = await stranger();
  const enter = async (token) => {
    await page.getByLabel("Token").fill(token);
    await page.button("Sign in with a token").click();
  };
  await enter("flow_“half”");
  await page.sees("token is not valid here");
  await enter(` ${await flow(["token", "create", "admin", "--role", "operator"])} `);
  await page.link("Settings").click();
  await page.sees("Permissions");
  await flow(["token", "revoke", "admin"]);
  await page.reload();
  await page.sees("Sign in to Flowstate");
  assert.deepEqual(faults, []);
});

test("flow login uses the device flow, and later commands renew its token", async () => {
  await startPayout();
  await assert.rejects(flow(["list"]), /run `flow login`/);
  const login = spawn(FLOW, ["login"], { env, stdio: ["ignore", "pipe", "pipe"] });
  const said = text(login.stdout);
  const page = await stranger();
  await page.goto(/Open (\S+) and confirm the code/.exec(await firstLine(login.stderr))[1]);
  await page.button("Continue").click();
  await identify(page, "auditor");
  assert.equal((await said).trim(), `signed in to ${url} as ${issuer}#auditor, with the role viewer`);

  for (const listed of await Promise.all([1, 2, 3].map(() => flow(["list"])))) assert.match(listed, /payout/);
  await assert.rejects(flow(["run", "payout.yaml"]), /needs the role author, and yours is viewer/);

  const logins = join(folder, "flowstate", "logins");
  const file = join(logins, readdirSync(logins).find((name) => name.endsWith(".json")));
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file)), refresh_token: "withdrawn" }));
  await assert.rejects(flow(["list"]), /your sign-in has ended; run `flow login/);
  assert.equal(await flow(["logout"]), `signed out of ${url}`);
  await assert.rejects(flow(["list"]), /needs one `Authorization/);
});
