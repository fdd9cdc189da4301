// The browser's token. It is kept in localStorage, which, unlike a cookie, no other port of this host is sent.

import { Code, ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";

import { type GetTokenResponse, SignInService } from "./gen/flowstate/v1/sign_in_pb";

const KEY = "flowstate.token";
const RENEWAL_KEY = "flowstate.renewal";
/** A token is renewed this long before it expires. */
const MARGIN_MS = 30_000;

/** How to get the next token from an identity provider. */
interface Renewal {
  provider: string;
  refreshToken: string;
  due: number;
}

export const signIn = createClient(
  SignInService,
  createConnectTransport({ baseUrl: "/sign-in", useBinaryFormat: true }),
);

export function forgetToken() {
  localStorage.removeItem(KEY);
  localStorage.removeItem(RENEWAL_KEY);
}

export function keepToken(token: string) {
  localStorage.removeItem(RENEWAL_KEY);
  localStorage.setItem(KEY, token);
}

/** Keeps what a provider gave. One that gives no new refresh token leaves `oldRefreshToken` good. */
export function keepAnswer(provider: string, answer: GetTokenResponse, oldRefreshToken = "") {
  const due = Date.now() + Number(answer.expiresIn?.seconds ?? 0) * 1000 - MARGIN_MS;
  const renewal: Renewal = { provider, refreshToken: answer.refreshToken || oldRefreshToken, due };
  keepToken(answer.token);
  if (renewal.refreshToken) localStorage.setItem(RENEWAL_KEY, JSON.stringify(renewal));
}

/** Keeps the token that `flow open` put in the address, and takes it out of the address. Says whether there was one. */
export function takeToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  keepToken(token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

function dueRenewal(): Renewal | undefined {
  const renewal = JSON.parse(localStorage.getItem(RENEWAL_KEY) ?? "null") as Renewal | null;
  return renewal && renewal.due < Date.now() ? renewal : undefined;
}

async function renew() {
  const renewal = dueRenewal();
  if (!renewal) return;
  const { provider, refreshToken } = renewal;
  try {
    keepAnswer(provider, await signIn.getToken({ provider, refreshToken }), refreshToken);
  } catch (error) {
    if (![Code.Unauthenticated, Code.NotFound].includes(ConnectError.from(error).code)) throw error;
    forgetToken();
  }
}

/** The header that proves who this browser is, if it has signed in. */
export async function authorization(): Promise<Record<string, string>> {
  // A provider may take a refresh token only once, so one tab renews and the others read what it got.
  if (dueRenewal()) await navigator.locks.request(RENEWAL_KEY, renew);
  const token = localStorage.getItem(KEY);
  return token ? { Authorization: `Bearer ${token}` } : {};
}

export const sendToken: Interceptor = (next) => async (request) => {
  for (const [name, value] of Object.entries(await authorization())) request.header.set(name, value);
  return next(request);
};
