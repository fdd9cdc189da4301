// Who is at the console, and the authorization code flow that tells it.

import { createContext } from "preact";
import { useContext } from "preact/hooks";

import type { GetSignInResponse, SignedIn } from "./gen/flowstate/v1/sign_in_pb";
import { authorization, keepAnswer, signIn } from "./token";

const ROLES = ["viewer", "approver", "author", "operator"] as const;
const PENDING_KEY = "flowstate.sign-in";
const RETURN_PATH = "/console/signed-in";

export type Role = (typeof ROLES)[number];

/** A sign-in that this tab has begun. */
interface Pending {
  provider: string;
  state: string;
  codeVerifier: string;
  /** The page to show afterwards. */
  from: string;
}

export const Caller = createContext<SignedIn | undefined>(undefined);

/** Whether the caller has at least this role. The server checks it too; this only hides what would be refused. */
export function useRole(least: Role): boolean {
  return ROLES.indexOf(useContext(Caller)?.role as Role) >= ROLES.indexOf(least);
}

export async function loadSession(signal: AbortSignal): Promise<GetSignInResponse> {
  return signIn.getSignIn({}, { signal, headers: await authorization() });
}

function base64url(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

/** Leaves for the provider's page. */
export async function startSignIn(provider: string) {
  const random = () => base64url(crypto.getRandomValues(new Uint8Array(32)));
  const from = location.pathname + location.search;
  const pending: Pending = { provider, state: random(), codeVerifier: random(), from };
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(pending.codeVerifier));
  const { url } = await signIn.startBrowserSignIn({
    provider,
    redirectUri: location.origin + RETURN_PATH,
    state: pending.state,
    codeChallenge: base64url(new Uint8Array(digest)),
  });
  sessionStorage.setItem(PENDING_KEY, JSON.stringify(pending));
  location.assign(url);
}

/** Takes the provider's answer, if it has just sent the browser back. */
export async function finishSignIn() {
  if (location.pathname !== RETURN_PATH) return;
  const answer = new URLSearchParams(location.search);
  const pending = JSON.parse(sessionStorage.getItem(PENDING_KEY) ?? "null") as Pending | null;
  sessionStorage.removeItem(PENDING_KEY);
  history.replaceState(null, "", pending?.from ?? "/console/");
  if (pending?.state !== answer.get("state")) throw new Error("that sign-in was not begun in this tab; try again");
  const code = answer.get("code");
  if (!code) throw new Error(`the provider refused: ${answer.get("error_description") ?? answer.get("error")}`);
  const { provider, codeVerifier } = pending;
  const redirectUri = location.origin + RETURN_PATH;
  keepAnswer(
    provider,
    await signIn.getToken({ provider, code, codeVerifier, redirectUri, issuer: answer.get("iss") ?? "" }),
  );
}
