// The operator's token. It is kept in localStorage, which, unlike a cookie, no other port of this machine is sent.

import type { Interceptor } from "@connectrpc/connect";

const KEY = "flowstate.token";

/** Keeps the token that `flow open` put in the address, and takes it out of the address. Says whether there was one. */
export function takeToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  localStorage.setItem(KEY, token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export const sendToken: Interceptor = (next) => (request) => {
  const token = localStorage.getItem(KEY);
  if (token) request.header.set("Authorization", `Bearer ${token}`);
  return next(request);
};
