// The list of runs. Its search and filters are in the address.

import { useCallback, useEffect, useLayoutEffect, useState } from "preact/hooks";

import { flow } from "../api";
import type { RunSummary } from "../gen/flowstate/v1/run_pb";
import { useQuery } from "../live";
import { useAction } from "../parts/action";
import { Heading, Loaded, Tabs } from "../parts/page";
import { Badge, lookOf } from "../parts/status";
import { Empty, Problem, Time } from "../parts/text";
import { href, runHref, setParams, useRoute } from "../router";
import { visible } from "../visible";
import { between, count, length } from "../words";
import { BulkActions } from "./bulk";

const PAGE_SIZE = 50;
const MAX_SELECTED = 10_000;
const TYPING_MS = 200;
const STATES = {
  "": "All",
  open: "Open",
  asking: "Waiting for you",
  failed: "Failed",
  completed: "Completed",
  stopped: "Stopped",
};

interface Filter {
  search: string;
  state: string;
  workflowName: string;
}

/** Up to `size` runs. The server may give a short page that more runs follow. */
async function listRuns(filter: Filter, size: number, pageToken: string, signal?: AbortSignal) {
  const runs: RunSummary[] = [];
  do {
    const page = await flow.list({ ...filter, pageSize: Math.min(size - runs.length, 1000), pageToken }, { signal });
    runs.push(...page.runs);
    pageToken = page.nextPageToken;
  } while (pageToken && runs.length < size);
  return { runs, next: pageToken };
}

export function RunsPage() {
  const { q: search = "", state = "", workflow: workflowName = "", after = "" } = useRoute().params;
  const query = useQuery(
    useCallback(
      (signal) => listRuns({ search, state, workflowName }, PAGE_SIZE, after, signal),
      [search, state, workflowName, after],
    ),
  );
  const here = (changes: Record<string, string>) =>
    href(["runs"], { q: search, state, workflow: workflowName, ...changes });
  const isFiltered = Boolean(search || state || workflowName || after);

  return (
    <>
      <Heading title="Runs" />
      <div class="toolbar">
        <Tabs
          label="Status"
          tabs={Object.entries(STATES).map(([value, title]) => ({
            title,
            href: here({ state: value }),
            isCurrent: value === state,
          }))}
        />
        <Search text={search} />
      </div>
      {workflowName && (
        <p class="quiet">
          Only runs of <strong>{visible(workflowName)}</strong>.{" "}
          <a href={here({ workflow: "" })}>Show every workflow</a>
        </p>
      )}
      <Loaded query={query}>
        {({ runs, next }) =>
          runs.length ? (
            <div class={query.isStale ? "stack stale" : "stack"} aria-busy={query.isStale}>
              <Table
                key={here({ after })}
                runs={runs}
                all={next || after ? { search, state, workflowName } : undefined}
              />
              <nav class="buttons end" aria-label="Pages">
                {after && (
                  <a class="button" href={here({})}>
                    Newest
                  </a>
                )}
                {next && (
                  <a class="button" href={here({ after: next })}>
                    Older
                  </a>
                )}
              </nav>
            </div>
          ) : isFiltered ? (
            <Empty title="No run matches">
              <p>
                <a href={href(["runs"])}>Clear the search and the filters</a>
              </p>
            </Empty>
          ) : (
            <Empty title="Nothing has run yet">
              <p>
                Ask your agent for a workflow, or try <code>flow init</code> and then{" "}
                <code>flow run workflow.yaml</code>.
              </p>
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Search({ text }: { text: string }) {
  const [typed, setTyped] = useState(text);
  useLayoutEffect(() => setTyped(text), [text]);
  useEffect(() => {
    if (typed === text) return;
    const timer = setTimeout(() => setParams({ q: typed, after: "" }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, text]);
  return (
    <input
      type="search"
      aria-label="Search runs"
      placeholder="Search names, ids, labels and errors"
      maxLength={256}
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}

/** `all` is set if more runs match than are on this page. */
function Table({ runs, all }: { runs: RunSummary[]; all?: Filter }) {
  const [picked, setPicked] = useState<RunSummary[]>([]);
  const action = useAction();
  const ids = new Set(picked.map((run) => run.runId));
  const isWholePage = runs.every((run) => ids.has(run.runId));
  const current = new Map(runs.map((run) => [run.runId, run]));
  const toggle = (run: RunSummary) =>
    setPicked(ids.has(run.runId) ? picked.filter((it) => it.runId !== run.runId) : [...picked, run]);

  return (
    <>
      <Problem text={action.error} />
      <div class="card">
        <table class="runs">
          <thead>
            <tr>
              <th class="pick">
                <input
                  type="checkbox"
                  aria-label="Select this page"
                  checked={isWholePage}
                  onChange={() => setPicked(isWholePage ? [] : runs)}
                />
                <span class="unseen">Selected</span>
              </th>
              <th class="state">Status</th>
              <th>Run</th>
              <th class="when">Started</th>
              <th class="took">Took</th>
            </tr>
          </thead>
          <tbody>
            {runs.map((run) => (
              <tr key={run.runId} class={ids.has(run.runId) ? "picked" : ""}>
                <td class="pick">
                  <input
                    type="checkbox"
                    aria-label={`Select ${run.workflowId}`}
                    checked={ids.has(run.runId)}
                    onChange={() => toggle(run)}
                  />
                </td>
                <td class="state">
                  <Badge look={lookOf(run)} />
                </td>
                <td class="what">
                  <p class="line">
                    <a class="name" href={runHref(run)}>
                      {run.name}
                    </a>
                    <Labels of={run.labels} />
                  </p>
                  <p class="quiet clip">{visible(gistOf(run))}</p>
                </td>
                <td class="when quiet">
                  <Time of={run.startTime} />
                </td>
                <td class="took quiet">{length(between(run.startTime, run.closeTime))}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {picked.length > 0 && (
        <div class="bulk" role="group" aria-label="Selected runs">
          <strong>{count(picked.length, "run")} selected</strong>
          {all && isWholePage && picked.length === runs.length && (
            <button
              type="button"
              aria-disabled={action.isBusy}
              onClick={() => action.run(async () => setPicked((await listRuns(all, MAX_SELECTED, "")).runs))}
            >
              Select all that match
            </button>
          )}
          <span class="grow" />
          <BulkActions runs={picked.map((run) => current.get(run.runId) ?? run)} keep={setPicked} />
        </div>
      )}
    </>
  );
}

function gistOf({ failure, pendingWaits: [gate], pendingPermissions: [request], workflowId }: RunSummary): string {
  return failure || gate?.prompt || (request && `It needs the ${request.kind} ${request.name}`) || workflowId;
}

function Labels({ of }: { of: Record<string, string> }) {
  return (
    <>
      {Object.entries(of)
        .slice(0, 3)
        .map(([name, value]) => (
          <span key={name} class="chip">
            {visible(`${name}: ${value}`)}
          </span>
        ))}
    </>
  );
}
