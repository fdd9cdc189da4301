// What runs may reach, and where notifications go.

import { operator } from "../../api";
import { useQuery } from "../../live";
import { Heading, Loaded, Tabs } from "../../parts/page";
import { href } from "../../router";
import { Models, Permissions, Secrets, Tools } from "./grants";
import { Notifications } from "./notifications";

const TABS = [
  { path: "permissions", title: "Permissions", View: Permissions },
  { path: "secrets", title: "Secrets", View: Secrets },
  { path: "tools", title: "Tools", View: Tools },
  { path: "models", title: "Models", View: Models },
  { path: "notifications", title: "Notifications", View: Notifications },
] as const;

const load = (signal: AbortSignal) => operator.getSettings({}, { signal });

export function SettingsPage({ tab }: { tab?: string }) {
  const current = TABS.find(({ path }) => path === tab) ?? TABS[0];
  return (
    <div class="narrow">
      <Heading title="Settings" />
      <Tabs
        label="Settings"
        tabs={TABS.map(({ path, title }) => ({
          title,
          href: href(["settings", path]),
          isCurrent: path === current.path,
        }))}
      />
      <Loaded query={useQuery(load)}>
        {(settings) => (
          <>
            <current.View settings={settings} />
            <p class="hint">
              These are kept in and beside <code>{settings.path}</code>.
            </p>
          </>
        )}
      </Loaded>
    </div>
  );
}
