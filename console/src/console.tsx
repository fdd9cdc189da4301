// The console: its frame, and which page an address shows.

import { render } from "preact";
import { useLayoutEffect } from "preact/hooks";

import type { SignedIn } from "./gen/flowstate/v1/sign_in_pb";
import { useConnection, useQuery } from "./live";
import { InboxPage, useInbox } from "./pages/inbox";
import { RunPage } from "./pages/run/page";
import { RunsPage } from "./pages/runs";
import { SettingsPage } from "./pages/settings/page";
import { Account, SignInPage } from "./pages/sign-in";
import { WorkflowsPage } from "./pages/workflows/list";
import { WorkflowPage } from "./pages/workflows/page";
import { Icon } from "./parts/icon";
import { Heading } from "./parts/page";
import { Problem } from "./parts/text";
import { Toast } from "./parts/toast";
import { followLink, go, href, useRoute } from "./router";
import { Caller, finishSignIn, loadSession, useRole } from "./session";
import { takeToken } from "./token";
import { reasonOf } from "./words";

/** Each is also reached with `g` and then its key. */
const PLACES = [
  { title: "Inbox", icon: "inbox", path: "", key: "i" },
  { title: "Runs", icon: "runs", path: "runs", key: "r" },
  { title: "Workflows", icon: "workflows", path: "workflows", key: "w" },
  { title: "Settings", icon: "settings", path: "settings", key: "s" },
] as const;

function useShortcuts() {
  // `useEffect` runs some time after the page shows, and would miss a key that is pressed at once.
  useLayoutEffect(() => {
    let previous = "";
    const press = (event: KeyboardEvent) => {
      const isTyping = (event.target as Element).closest("input:not([type=checkbox]), textarea, select, dialog");
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      const place = PLACES.find(({ key }) => previous === "g" && key === event.key);
      const search = document.querySelector<HTMLElement>("[type=search]");
      if (place) go(href([place.path]));
      if (search && event.key === "/") {
        event.preventDefault();
        search.focus();
      }
      previous = event.key;
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}

function Frame({ isLost, account }: { isLost: boolean; account?: SignedIn }) {
  const isOperator = useRole("operator");
  const { path, params } = useRoute();
  const [place = "", name] = path;
  const inbox = useInbox();
  useShortcuts();

  const page = () => {
    switch (place) {
      case "":
        return <InboxPage inbox={inbox} />;
      case "runs":
        return name ? <RunPage key={`${name} ${params.run}`} workflowId={name} /> : <RunsPage />;
      case "workflows":
        return name ? <WorkflowPage key={name} name={name} /> : <WorkflowsPage />;
      case "settings":
        return <SettingsPage tab={name} />;
      default:
        return <Heading title="There is no such page" />;
    }
  };
  return (
    <div class="frame" onClick={followLink}>
      <header class="side">
        <p class="brand">
          <img src="/console/icon.svg" alt="" />
          Flowstate
        </p>
        <nav aria-label="Main">
          {PLACES.filter(({ path }) => isOperator || path !== "settings").map(({ title, icon, path, key }) => (
            <a
              key={key}
              href={href([path])}
              title={`Press g, then ${key}`}
              aria-current={path === place ? "page" : undefined}
            >
              <Icon name={icon} />
              {title}
              {!path && inbox.count > 0 && <span class="count">{inbox.count}</span>}
            </a>
          ))}
        </nav>
      </header>
      <main>
        {isLost && (
          <div class="callout warn" role="alert">
            Flowstate is not answering, so this page may be out of date. It will catch up by itself.
          </div>
        )}
        {page()}
        {account && <Account caller={account} />}
        <Toast />
      </main>
    </div>
  );
}

function Console({ problem }: { problem?: string }) {
  const connection = useConnection();
  const { data: session, error } = useQuery(loadSession, false);
  if (error) return <Problem text={error} />;
  if (connection === "connecting" || !session) return null;
  if (connection === "signed out") return <SignInPage session={session} problem={problem} />;
  return (
    <Caller.Provider value={session.caller}>
      <Frame isLost={connection === "lost"} account={session.servesTeam ? session.caller : undefined} />
    </Caller.Provider>
  );
}

takeToken();
addEventListener("hashchange", () => takeToken() && location.reload());
void finishSignIn()
  .then(() => undefined, reasonOf)
  .then((problem) => {
    document.body.replaceChildren();
    render(<Console problem={problem} />, document.body);
  });
