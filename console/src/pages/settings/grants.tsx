// The grants of each profile: hosts and commands, secrets, tools and models.

import type { ComponentChildren } from "preact";

import { operator } from "../../api";
import type { Changed, GetSettingsResponse, Grant } from "../../gen/flowstate/v1/operator_pb";
import { Choices, Dialog, Input, itemsOf, Opener, textOf, tickedOf } from "../../parts/dialog";
import { Section } from "../../parts/page";
import { Empty, Explained } from "../../parts/text";
import { done } from "../../parts/toast";
import { visible } from "../../visible";

interface Props {
  settings: GetSettingsResponse;
}

/** The kinds that `Revoke` takes. The others are changed in the file. */
const REVOCABLE = ["host", "command", "secret", "tools", "model"];
const OTHER_TABS = ["secret", "secret provider", "tools", "mcp_config", "plugins", "model"];

/** One row for a grant, however many profiles have it. */
function GrantList({ grants, verb, none }: { grants: Grant[]; verb: string; none: [title: string, advice: string] }) {
  const rows = Map.groupBy(grants, ({ kind, name, detail }) => JSON.stringify([kind, name, detail]));
  if (!rows.size) {
    return (
      <Empty title={none[0]}>
        <p>
          <Explained text={none[1]} />
        </p>
      </Empty>
    );
  }
  return (
    <ul class="card rows">
      {[...rows].map(([key, same]) => {
        const { kind, name, detail } = same[0] as Grant;
        const profiles = same.map((grant) => grant.profile);
        return (
          <li key={key}>
            <div class="grow">
              <p class="line">
                <strong>{visible(name)}</strong>
                {profiles.map((profile) => (
                  <span key={profile} class="chip">
                    {profile}
                  </span>
                ))}
              </p>
              <p class="quiet">
                {visible(
                  [kind === "egress" ? "What it reaches with no grant" : kind, detail].filter(Boolean).join(" · "),
                )}
              </p>
            </div>
            {REVOCABLE.includes(kind) && (
              <Opener label={`${verb}…`} name={`${verb} ${name}`} class="small">
                {(close) => (
                  <Dialog
                    title={`${verb} ${visible(name)}?`}
                    verb={verb}
                    isDangerous
                    close={close}
                    submit={(entries) =>
                      operator.revoke({ profiles: tickedOf(entries, "profiles"), kind, name }).then(() => done("Done."))
                    }
                  >
                    <p>It holds from the next attempt, in open runs too. A run that needs it then waits for you.</p>
                    <Choices legend="From the profiles" name="profiles" options={profiles} initial={profiles} />
                  </Dialog>
                )}
              </Opener>
            )}
          </li>
        );
      })}
    </ul>
  );
}

interface AddProps extends Props {
  title: string;
  add: (profiles: string[], text: (name: string) => string) => Promise<Changed>;
  children: ComponentChildren;
}

function Add({ settings, title, add, children }: AddProps) {
  const submit = async (entries: FormData) => {
    const { note } = await add(tickedOf(entries, "profiles"), (name) => textOf(entries, name));
    done(`Saved. ${note}`);
  };
  return (
    <Opener label={`${title}…`} class="primary">
      {(close) => (
        <Dialog title={title} verb="Save" submit={submit} close={close}>
          {children}
          <Choices
            legend="For the profiles"
            name="profiles"
            options={settings.profiles}
            initial={settings.usualProfiles}
          />
        </Dialog>
      )}
    </Opener>
  );
}

function Private() {
  return (
    <label class="check">
      <input type="checkbox" name="private" />
      Its name may resolve to this machine or a private network
    </label>
  );
}

function ofKinds({ grants }: GetSettingsResponse, ...kinds: string[]): Grant[] {
  return grants.filter((grant) => kinds.includes(grant.kind));
}

export function Permissions({ settings }: Props) {
  const add: AddProps["add"] = (profiles, text) =>
    operator.allowHost({
      profiles,
      host: text("host"),
      methods: itemsOf(text("methods")),
      rate: text("rate"),
      private: Boolean(text("private")),
    });
  return (
    <Section
      title="Hosts and commands"
      actions={
        <Add settings={settings} title="Allow a host" add={add}>
          <Input label="Host" name="host" required hint="Such as api.example.com, 127.0.0.1:8080 or *.example.com." />
          <Input label="Methods" name="methods" hint="Such as GET, POST. Left empty, it is all of them." />
          <Input label="Rate" name="rate" hint="The most requests across all runs, such as 5/s or 1000/h." />
          <Private />
        </Add>
      }
    >
      <GrantList
        grants={settings.grants.filter((grant) => !OTHER_TABS.includes(grant.kind))}
        verb="Revoke"
        none={["Nothing is allowed", "A run that needs a host asks for it in the inbox."]}
      />
      <p class="hint">
        <Explained text="A command has all the rights of your account, so it is allowed only in a terminal: `flow allow --command git --in ~/src`." />
      </p>
    </Section>
  );
}

export function Secrets({ settings }: Props) {
  const add: AddProps["add"] = (profiles, text) =>
    operator.setSecret({ profiles, name: text("name"), value: text("value"), hosts: itemsOf(text("hosts")) });
  return (
    <Section
      title="Secrets"
      actions={
        <Add settings={settings} title="Set a secret" add={add}>
          <Input label="Name" name="name" required hint="Such as GITHUB_TOKEN. An existing one gets the new value." />
          <Input label="Value" name="value" required isSecret hint="It is never shown again." />
          <Input
            label="Hosts"
            name="hosts"
            hint="It is sent only to these, which are allowed too. Left empty, it keeps those that it has."
          />
        </Add>
      }
    >
      <GrantList
        grants={ofKinds(settings, "secret", "secret provider")}
        verb="Remove"
        none={["No secret is set", "Set a token here, and a workflow reads it as `${secret('user:NAME')}`."]}
      />
    </Section>
  );
}

export function Tools({ settings }: Props) {
  const add: AddProps["add"] = (profiles, text) =>
    operator.addTools({ profiles, name: text("name"), url: text("url"), token: text("token") });
  return (
    <Section
      title="MCP servers"
      actions={
        <Add settings={settings} title="Add a server" add={add}>
          <Input label="Name" name="name" required hint="The tool t of the server s is the task s.t." />
          <Input label="URL" name="url" required hint="Such as https://mcp.example.com/mcp." />
          <Input label="Bearer token" name="token" isSecret />
        </Add>
      }
    >
      <GrantList
        grants={ofKinds(settings, "tools", "mcp_config", "plugins")}
        verb="Remove"
        none={["No MCP server is added", "Add one, and its tools become steps that workflows can use."]}
      />
      <p class="hint">
        <Explained text="A server that is a program, or that signs in with OAuth, is added in a terminal: `flow tools add`." />
      </p>
    </Section>
  );
}

export function Models({ settings }: Props) {
  const add: AddProps["add"] = async (profiles, text) => {
    if (!/^\d{0,9}$/.test(text("tokens").trim()))
      throw new Error("Write the tokens a day with up to nine digits, and nothing else");
    const [name, api, url, id, key] = ["name", "api", "url", "model", "key"].map((name) => text(name).trim());
    return operator.addModel({
      profiles,
      name,
      api,
      url,
      id,
      key,
      private: Boolean(text("private")),
      dailyTokens: Number(text("tokens")),
    });
  };
  return (
    <Section
      title="Models"
      actions={
        <Add settings={settings} title="Add a model" add={add}>
          <Input label="Name" name="name" required hint="What workflows call it, such as fast." />
          <Input
            label="API"
            name="api"
            required
            options={["chat", "responses", "anthropic"]}
            hint="Ollama, llama.cpp and most others use chat. OpenAI uses responses."
          />
          <Input label="URL" name="url" required hint="The base URL, such as http://127.0.0.1:11434/v1." />
          <Input label="Model id" name="model" required hint="The server's own name for it." />
          <Input label="Key" name="key" isSecret hint="It is kept as a secret that goes only to that host." />
          <Input label="Tokens a day" name="tokens" hint="Past that, runs wait for the next day." />
          <Private />
        </Add>
      }
    >
      <GrantList
        grants={ofKinds(settings, "model")}
        verb="Remove"
        none={["No model is added", "Add one, and `llm` and `agent` steps can name it. They never see its URL or key."]}
      />
    </Section>
  );
}
