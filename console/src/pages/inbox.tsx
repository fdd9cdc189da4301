// What needs a person: questions, requests for permissions, and failures.

import { useState } from "preact/hooks";

import { flow } from "../api";
import type { PendingWait, RunSummary } from "../gen/flowstate/v1/run_pb";
import { useQuery } from "../live";
import { Heading, Loaded, Section } from "../parts/page";
import { Badge, canCancel, lookOf } from "../parts/status";
import { Callout, Empty, Explained, Time } from "../parts/text";
import { Waiting } from "../parts/waiting";
import { href, runHref } from "../router";
import { visible } from "../visible";
import { count, LOCAL_USER, sentence, who } from "../words";

const MAX_SHOWN = 50;
const DISMISSED = "flowstate.dismissed";
const MAX_DISMISSED = 2000;

/** The first runs in `state` that `isWanted`. A page can be short and still be followed by more. */
async function firstRuns(state: string, signal: AbortSignal, isWanted: (run: RunSummary) => boolean = () => true) {
  const runs: RunSummary[] = [];
  let pageToken = "";
  do {
    const page = await flow.list({ state, pageSize: pageToken ? 1000 : MAX_SHOWN + 1, pageToken }, { signal });
    runs.push(...page.runs.filter(isWanted));
    pageToken = page.nextPageToken;
  } while (pageToken && runs.length <= MAX_SHOWN);
  return { runs: runs.slice(0, MAX_SHOWN), hasMore: runs.length > MAX_SHOWN };
}

/** The run ids of the failures that this browser no longer shows here. */
function dismissed(): string[] {
  return localStorage.getItem(DISMISSED)?.split(" ") ?? [];
}

async function load(signal: AbortSignal) {
  const hidden = new Set(dismissed());
  const [asking, troubled, status] = await Promise.all([
    firstRuns("asking", signal),
    firstRuns("troubled", signal, (run) => !hidden.has(run.runId)),
    flow.getStatus({}, { signal }),
  ]);
  return { asking, troubled, status };
}

/** As `asks_a_person` in the server, for one run's several gates. */
function asksAPerson(gate: PendingWait): boolean {
  return Boolean(gate.prompt) || gate.approvalsNeeded > 0 || !(gate.gathers || gate.address.includes("["));
}

export function useInbox() {
  const query = useQuery(load);
  const [hidden, setHidden] = useState(dismissed);
  const troubled = query.data?.troubled.runs.filter((run) => !hidden.includes(run.runId)) ?? [];
  const asked = query.data?.asking.runs.flatMap((run) => [
    ...run.pendingWaits.filter(asksAPerson),
    ...run.pendingPermissions,
  ]);
  const dismiss = (runs: RunSummary[]) => {
    const all = [...dismissed(), ...runs.map((run) => run.runId)].slice(-MAX_DISMISSED);
    localStorage.setItem(DISMISSED, all.join(" "));
    setHidden(all);
  };
  return { query, troubled, dismiss, count: troubled.length + (asked?.length ?? 0) };
}

export function InboxPage({ inbox }: { inbox: ReturnType<typeof useInbox> }) {
  return (
    <div class="narrow">
      <Heading title="Inbox" />
      <Loaded query={inbox.query}>
        {({ asking, troubled, status }) => (
          <>
            {status.stuckChannels.map(({ name, waiting, error }) => (
              <Callout key={name} tone="warn">
                The channel <a href={href(["settings", "notifications"])}>{name}</a> has{" "}
                {count(waiting, "notification")} waiting: <Explained text={error} />
              </Callout>
            ))}
            {status.unattended.map(({ profile, runs, schedules, remedy }) => (
              <Callout key={profile + remedy} tone="warn">
                Nothing is executing {count(runs, "run")} and {count(schedules, "schedule")}.{" "}
                <Explained text={sentence(remedy)} />
              </Callout>
            ))}
            {status.schedules.map(
              ({ name, lastMissedTime }) =>
                lastMissedTime && (
                  <Callout key={name} tone="plain">
                    The schedule <strong>{name}</strong> missed a firing <Time of={lastMissedTime} />.
                  </Callout>
                ),
            )}
            {!inbox.count && (
              <Empty title="Nothing needs you">
                <p>Questions, requests for a permission and failed runs appear here as they happen.</p>
                <p>
                  To hear of them with this page closed, <a href={href(["settings", "notifications"])}>add a channel</a>
                  .
                </p>
              </Empty>
            )}
            {asking.runs.length > 0 && (
              <Section title="Waiting for you">
                {asking.runs.map((run) => (
                  <Waiting
                    key={run.runId}
                    workflowId={run.workflowId}
                    runId={run.runId}
                    gates={run.pendingWaits.filter(asksAPerson)}
                    requests={run.pendingPermissions}
                    origin={
                      <p class="origin">
                        <a href={runHref(run)}>{run.name}</a> · started <Time of={run.startTime} />
                        {run.starter !== LOCAL_USER && ` by ${visible(who(run.starter))}`}
                      </p>
                    }
                  />
                ))}
                {asking.hasMore && <a href={href(["runs"], { state: "asking" })}>More runs are waiting</a>}
              </Section>
            )}
            {inbox.troubled.length > 0 && (
              <Section title="Failed">
                <ul class="card rows">
                  {inbox.troubled.map((run) => (
                    <Failure key={run.runId} run={run} dismiss={() => inbox.dismiss([run])} />
                  ))}
                </ul>
                {troubled.hasMore && <a href={href(["runs"], { state: "failed" })}>More runs have failed</a>}
              </Section>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

function Failure({ run, dismiss }: { run: RunSummary; dismiss: () => void }) {
  return (
    <li>
      <div class="grow">
        <p class="line">
          <a class="name" href={runHref(run)}>
            {run.name}
          </a>
          <Badge look={lookOf(run)} />
          <span class="quiet">
            <Time of={run.closeTime ?? run.startTime} />
          </span>
        </p>
        <p class="quiet clamp">{visible(run.failure || run.notice)}</p>
      </div>
      {!canCancel(run) && (
        <button type="button" class="small" aria-label={`Dismiss the failure of ${run.name}`} onClick={dismiss}>
          Dismiss
        </button>
      )}
    </li>
  );
}
