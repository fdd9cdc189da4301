// One saved workflow, for a person who is to review it or run it.

import { useCallback, useState } from "preact/hooks";

import { flow } from "../../api";
import { Form } from "../../form";
import type { GetWorkflowResponse } from "../../gen/flowstate/v1/saved_pb";
import { useQuery } from "../../live";
import { Dialog, Input, Opener, textOf } from "../../parts/dialog";
import { Fields } from "../../parts/fields";
import { Heading, Loaded, Section, Tabs } from "../../parts/page";
import { Badge, lookOf } from "../../parts/status";
import { Code, Time } from "../../parts/text";
import { go, href, runHref, useRoute } from "../../router";
import { fieldOf, messagesOf } from "../../values";
import { visible } from "../../visible";
import { between, length } from "../../words";
import { Diagram } from "./diagram";
import { ReachList } from "./reach";
import { Schedule } from "./schedule";
import { Versions } from "./versions";

const RECENT_RUNS = 8;
const TABS = { "": "Overview", versions: "Versions", source: "Source" };

export function WorkflowPage({ name }: { name: string }) {
  const { tab = "" } = useRoute().params;
  const query = useQuery(useCallback((signal) => flow.getWorkflow({ name }, { signal }), [name]));
  const saved = query.data;
  return (
    <>
      <Heading title={visible(name)} beside={saved && <span class="chip">v{saved.version}</span>}>
        {saved && (
          <Opener label="Run…" class="primary">
            {(close) => <RunForm name={name} saved={saved} close={close} />}
          </Opener>
        )}
      </Heading>
      <Loaded query={query}>
        {(saved) => (
          <>
            {saved.workflow?.description && <p dir="auto">{visible(saved.workflow.description)}</p>}
            <ul class="meta">
              <li>
                Saved <Time of={saved.workflow?.savedAt} />
              </li>
              <li>
                Runs under the profile <code>{saved.workflow?.profile}</code>
              </li>
              {saved.workflow?.offered && <li>Offered to other profiles</li>}
            </ul>
            <Tabs
              label="Views"
              tabs={Object.entries(TABS).map(([value, title]) => ({
                title,
                href: href(["workflows", name], { tab: value }),
                isCurrent: value === tab,
              }))}
            />
            {tab === "versions" ? (
              <Versions name={name} latest={saved.version} />
            ) : tab === "source" ? (
              <Source saved={saved} />
            ) : (
              <Overview name={name} saved={saved} />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Overview({ name, saved: { version, workflow } }: { name: string; saved: GetWorkflowResponse }) {
  const described = useQuery(
    useCallback((signal) => flow.describeWorkflow({ name, version }, { signal }), [name, version]),
  );
  const recent = useQuery(
    useCallback((signal) => flow.list({ workflowName: name, pageSize: RECENT_RUNS }, { signal }), [name]),
  );
  return (
    <div class="overview">
      <Section title="What it does">
        <Loaded query={described}>{({ steps }) => <Diagram steps={steps} />}</Loaded>
      </Section>
      <div class="stack">
        <Section title="What it can reach">
          <Loaded query={described}>{({ reach, needs }) => <ReachList reach={reach} needs={needs} />}</Loaded>
        </Section>
        {workflow?.schedule && <Schedule name={workflow.schedule.name} />}
        {Boolean(workflow?.webhooks.length) && (
          <Section title="Webhooks">
            <Code text={workflow?.webhooks.join("\n") ?? ""} />
          </Section>
        )}
        <Section title="Recent results" actions={<a href={href(["runs"], { workflow: name })}>All its runs</a>}>
          <Loaded query={recent}>
            {({ runs }) =>
              runs.length ? (
                <ul class="card rows tight">
                  {runs.map((run) => (
                    <li key={run.runId}>
                      <a class="grow" href={runHref(run)}>
                        <Time of={run.startTime} />
                      </a>
                      <span class="quiet">{length(between(run.startTime, run.closeTime))}</span>
                      <Badge look={lookOf(run)} />
                    </li>
                  ))}
                </ul>
              ) : (
                <p class="quiet">It has not run yet. “Run” starts it now.</p>
              )
            }
          </Loaded>
        </Section>
      </div>
    </div>
  );
}

function Source({ saved }: { saved: GetWorkflowResponse }) {
  const texts = [["The Flowfile", saved.source], ...Object.entries(saved.files), ["Its tests", saved.tests]] as const;
  return (
    <div class="stack whole">
      {texts.map(
        ([title, text]) =>
          text && (
            <Section key={title} title={visible(title)}>
              <Code text={text} />
            </Section>
          ),
      )}
    </div>
  );
}

function RunForm({ name, saved, close }: { name: string; saved: GetWorkflowResponse; close: () => void }) {
  const [form] = useState(() => new Form(saved.declaredInputs.map(fieldOf)));
  // If an answer is lost and the person presses again, no second run starts.
  const [requestId] = useState(() => crypto.randomUUID());
  const submit = async (entries: FormData) => {
    const values = form.read();
    if (values)
      go(
        runHref(
          await flow.run({
            workflowName: name,
            inputs: messagesOf(values),
            reason: textOf(entries, "reason"),
            requestId,
          }),
        ),
      );
    return Boolean(values);
  };
  return (
    <Dialog title={`Run ${name}`} verb="Run" submit={submit} close={close}>
      <Fields form={form} />
      <Input label="Reason" name="reason" />
    </Dialog>
  );
}
