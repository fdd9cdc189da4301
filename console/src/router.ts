// The address is the state of the page: which one it is, its filters, and what is selected.

import { useLayoutEffect, useState } from "preact/hooks";

const ROOT = "/console/";

type Params = Record<string, string | undefined>;

/** Such as `href(["runs", id], { step })`. Empty parameters are left out. */
export function href(path: string[], params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return ROOT + path.map(encodeURIComponent).join("/") + (query.size ? `?${query}` : "");
}

/** Only a run that another has resumed needs its run id, but any may come to be one. */
export function runHref({ workflowId, runId }: { workflowId: string; runId?: string }): string {
  return href(["runs", workflowId], { run: runId });
}

export function go(url: string, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Changes some parameters of the address, and adds nothing to the browser's history. */
export function setParams(changes: Params) {
  go(href(currentPath(), { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes }), {
    replace: true,
  });
}

function currentPath(): string[] {
  const parts = location.pathname.slice(ROOT.length).split("/").filter(Boolean);
  try {
    return parts.map(decodeURIComponent);
  } catch {
    return parts;
  }
}

export function useRoute(): { path: string[]; params: Params } {
  const [, setUrl] = useState(location.href);
  useLayoutEffect(() => {
    const follow = () => setUrl(location.href);
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, []);
  return { path: currentPath(), params: Object.fromEntries(new URLSearchParams(location.search)) };
}

/** Follows a plain click on one of the console's own links without loading the page again. */
export function followLink(event: MouseEvent) {
  const url = (event.target as Element).closest("a")?.getAttribute("href");
  if (!url?.startsWith(ROOT) || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey)
    return;
  event.preventDefault();
  go(url);
}
