// The channels that tell a person, and the address that their links point at.

import { useState } from "preact/hooks";

import { operator } from "../../api";
import type { Channel, GetSettingsResponse } from "../../gen/flowstate/v1/operator_pb";
import { useAction } from "../../parts/action";
import { Choices, Dialog, Input, Opener, textOf, tickedOf } from "../../parts/dialog";
import { Section } from "../../parts/page";
import { Callout, Code, Empty, Explained, Problem } from "../../parts/text";
import { done } from "../../parts/toast";
import { count } from "../../words";

const URL_HINTS: Record<string, string | undefined> = {
  ntfy: "A topic's URL, such as https://ntfy.sh/TOPIC. Choose a topic that nobody can guess.",
  slack: "The URL of an incoming webhook.",
  webhook: "It is sent JSON that is signed as Standard Webhooks.",
};

export function Notifications({ settings }: { settings: GetSettingsResponse }) {
  const [signingKey, setSigningKey] = useState("");
  const setUrl = (entries: FormData) =>
    operator.setPublicUrl({ url: textOf(entries, "url") }).then(() => done("Saved."));
  return (
    <>
      <Section
        title="Channels"
        actions={
          <Opener label="Add a channel…" class="primary">
            {(close) => <AddChannel events={settings.events} added={setSigningKey} close={close} />}
          </Opener>
        }
      >
        {signingKey && (
          <Callout tone="info">
            <p>Give the receiver this key, to verify its messages with:</p>
            <Code text={signingKey} />
          </Callout>
        )}
        {settings.channels.length ? (
          <ul class="card rows">
            {settings.channels.map((channel) => (
              <ChannelRow
                key={channel.name}
                channel={channel}
                stuck={settings.stuck.find(({ name }) => name === channel.name)}
              />
            ))}
          </ul>
        ) : (
          <Empty title="Nobody is told">
            <p>Add a channel, and you will hear when a run waits for you or fails.</p>
          </Empty>
        )}
      </Section>
      <Section
        title="Links to gates"
        actions={
          <Opener label="Change…" name="Change the public URL">
            {(close) => (
              <Dialog title="The public URL" verb="Save" submit={setUrl} close={close}>
                <Input
                  label="URL"
                  name="url"
                  initial={settings.publicUrl}
                  hint="Where your tunnel or proxy serves this machine. Only gates' pages and webhooks answer under it."
                />
              </Dialog>
            )}
          </Opener>
        }
      >
        <p>
          {settings.publicUrl ? (
            <Explained text={`They start with \`${settings.publicUrl}/gate/\`.`} />
          ) : (
            "They open only on this machine. To answer from a phone, give a public URL."
          )}
        </p>
      </Section>
    </>
  );
}

function ChannelRow({
  channel: { name, kind, host, events },
  stuck,
}: {
  channel: Channel;
  stuck?: GetSettingsResponse["stuck"][number];
}) {
  const test = useAction();
  return (
    <li>
      <div class="grow">
        <p class="line">
          <strong>{name}</strong>
          <span class="chip">{[kind, host].filter(Boolean).join(" · ")}</span>
        </p>
        <p class="quiet">{events.join(", ")}</p>
        {stuck && (
          <Callout tone="warn">
            {count(stuck.waiting, "notification")} waiting: <Explained text={stuck.error} />
          </Callout>
        )}
        <Problem text={test.error} />
      </div>
      <div class="buttons">
        <button
          type="button"
          class="small"
          aria-label={`Test ${name}`}
          aria-disabled={test.isBusy}
          onClick={() => test.run(() => operator.testChannel({ name }).then(() => done("A test was sent.")))}
        >
          Test
        </button>
        <Opener label="Remove…" name={`Remove ${name}`} class="small">
          {(close) => (
            <Dialog
              title={`Remove ${name}?`}
              verb="Remove"
              isDangerous
              close={close}
              submit={() => operator.removeChannel({ name }).then(() => done("Removed."))}
            >
              <p>What it has yet to be sent is dropped.</p>
            </Dialog>
          )}
        </Opener>
      </div>
    </li>
  );
}

function AddChannel({
  events,
  added,
  close,
}: {
  events: string[];
  added: (signingKey: string) => void;
  close: () => void;
}) {
  const [kind, setKind] = useState("desktop");
  const submit = async (entries: FormData) => {
    const request = {
      kind,
      name: textOf(entries, "name"),
      url: textOf(entries, "url"),
      events: tickedOf(entries, "events"),
    };
    added((await operator.addChannel(request)).signingKey);
    done("Added. “Test” sends it a message.");
  };
  return (
    <Dialog title="Add a channel" verb="Add" submit={submit} close={close}>
      <Input label="Kind" name="kind" required options={["desktop", ...Object.keys(URL_HINTS)]} onInput={setKind} />
      {URL_HINTS[kind] && <Input label="URL" name="url" required isSecret hint={URL_HINTS[kind]} />}
      <Input label="Name" name="name" hint="By default its kind. It replaces a channel of the same name." />
      <Choices
        legend="Events"
        name="events"
        options={events}
        initial={events.filter((event) => event !== "run.completed")}
      />
    </Dialog>
  );
}
