// The console: its frame, and which page an address shows.

import { render } from "preact";
import { useEffect } from "preact/hooks";

import { useConnection } from "./live";
import { InboxPage, useInbox } from "./pages/inbox";
import { RunPage } from "./pages/run/page";
import { RunsPage } from "./pages/runs";
import { SettingsPage } from "./pages/settings/page";
import { WorkflowsPage } from "./pages/workflows/list";
import { WorkflowPage } from "./pages/workflows/page";
import { Icon } from "./parts/icon";
import { Heading } from "./parts/page";
import { Empty } from "./parts/text";
import { Toast } from "./parts/toast";
import { followLink, go, href, useRoute } from "./router";
import { takeToken } from "./token";

/** Each is also reached with `g` and then its key. */
const PLACES = [
  { title: "Inbox", icon: "inbox", path: "", key: "i" },
  { title: "Runs", icon: "runs", path: "runs", key: "r" },
  { title: "Workflows", icon: "workflows", path: "workflows", key: "w" },
  { title: "Settings", icon: "settings", path: "settings", key: "s" },
] as const;

function useShortcuts() {
  useEffect(() => {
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

function Frame({ isLost }: { isLost: boolean }) {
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
          {PLACES.map(({ title, icon, path, key }) => (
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
        <Toast />
      </main>
    </div>
  );
}

function Console() {
  const connection = useConnection();
  if (connection === "connecting") return null;
  if (connection !== "signed out") return <Frame isLost={connection === "lost"} />;
  return (
    <main class="gate-page">
      <Heading title="This browser is not signed in" />
      <Empty title="The console can approve and grant, so it needs your token.">
        <p>
          Run <code>flow open</code> in a terminal on this machine.
        </p>
      </Empty>
    </main>
  );
}

takeToken();
addEventListener("hashchange", () => takeToken() && location.reload());
document.body.replaceChildren();
render(<Console />, document.body);
