// One run: how it stands, what it waits for, its steps, and what can be done with it.

import { useCallback, useEffect, useMemo, useState } from "preact/hooks";

import { flow } from "../../api";
import { type GetResponse, RunResponse_Status as Status, type RunSummary } from "../../gen/flowstate/v1/run_pb";
import type { GetStepsResponse } from "../../gen/flowstate/v1/steps_pb";
import { useQuery } from "../../live";
import { useAction } from "../../parts/action";
import { Dialog, Opener } from "../../parts/dialog";
import { Heading, Loaded } from "../../parts/page";
import { Badge, canCancel, canResume, lookOf } from "../../parts/status";
import { Callout, Explained, Problem, Time } from "../../parts/text";
import { done } from "../../parts/toast";
import { Waiting } from "../../parts/waiting";
import { href, runHref, setParams, useRoute } from "../../router";
import { spell } from "../../values";
import { visible } from "../../visible";
import { between, count, length, sentence, who } from "../../words";
import { Inspector, Value } from "./inspector";
import { Resume } from "./resume";
import { Steps } from "./steps";
import { buildTree } from "./tree";

/** No step has this id, so the answer has no step's values, which may be large. */
const NO_STEPS = [" "];
const CLOCK_TICK_MS = 1000;

async function load(workflowId: string, runId: string | undefined, signal: AbortSignal) {
  const run = await flow.get({ workflowId, runId, steps: NO_STEPS, include: ["inputs"] }, { signal });
  const mayBeResumed = runId && canResume({ status: run.status });
  const latest = mayBeResumed ? await flow.get({ workflowId, steps: NO_STEPS }, { signal }) : run;
  return { run, isLatest: latest.runId === run.runId };
}

export function RunPage({ workflowId }: { workflowId: string }) {
  const { run: runId } = useRoute().params;
  const query = useQuery(useCallback((signal) => load(workflowId, runId, signal), [workflowId, runId]));
  return (
    <>
      {query.error && <Heading title="This run cannot be shown" />}
      <Loaded query={query}>{({ run, isLatest }) => <Run key={run.runId} run={run} isLatest={isLatest} />}</Loaded>
    </>
  );
}

function Run({ run, isLatest }: { run: GetResponse; isLatest: boolean }) {
  const { workflowId, runId, pendingPermissions, usage } = run;
  const isOpen = run.status === Status.RUNNING;
  const steps = useQuery(
    useCallback((signal) => flow.getSteps({ workflowId, runId }, { signal }), [workflowId, runId]),
    isOpen,
  );
  const pendingWaits = run.progress?.pendingWaits ?? [];
  const facts: Pick<RunSummary, "status" | "held"> = { status: run.status, held: Boolean(run.held) };
  const error = run.held ?? (run.kind.case === "error" ? run.kind.value : undefined);
  const name = steps.data?.name ?? "";
  const download = useAction();
  const [, tick] = useState(0);
  useEffect(() => {
    if (!isOpen) return;
    const timer = setInterval(() => tick(Date.now()), CLOCK_TICK_MS);
    return () => clearInterval(timer);
  }, [isOpen]);

  const resume = (isEditing: boolean) => (close: () => void) => (
    <Resume {...{ workflowId, runId, name, isEditing, close }} />
  );
  return (
    <>
      <Heading title={name || "Run"} beside={<Badge look={lookOf({ ...facts, pendingWaits, pendingPermissions })} />}>
        {isLatest && canResume(facts) && (
          <>
            <Opener label="Resume…" class="primary">
              {resume(false)}
            </Opener>
            <Opener label="Edit and resume…">{resume(true)}</Opener>
          </>
        )}
        {canCancel(facts) && (
          <Opener label="Cancel…">
            {(close) => (
              <Dialog
                title="Cancel this run?"
                verb="Cancel the run"
                isDangerous
                close={close}
                submit={() => flow.cancel({ workflowId, runId }).then(() => done("Cancelled."))}
              >
                <p>It stops, and runs the undo of the steps that it has finished. It cannot be resumed.</p>
              </Dialog>
            )}
          </Opener>
        )}
        <button
          type="button"
          aria-disabled={download.isBusy}
          onClick={() => download.run(() => downloadTest(workflowId, runId, name))}
        >
          Download as a test
        </button>
      </Heading>
      <ul class="meta">
        <li>
          Started <Time of={run.startTime} /> by {visible(who(run.starter))}
        </li>
        <li>
          {isOpen ? "Open for" : "Took"} {length(between(run.startTime, run.closeTime))}
        </li>
        {usage && <li>{count(usage.inputTokens + usage.outputTokens, "token")}</li>}
        {name && (
          <li>
            <a href={href(["runs"], { workflow: name })}>Other runs</a>
          </li>
        )}
        <li class="id">{visible(workflowId)}</li>
      </ul>
      <Problem text={download.error} />
      {!isLatest && (
        <Callout tone="info">
          A later run has this id. <a href={runHref({ workflowId })}>Open the latest</a>
        </Callout>
      )}
      {error && <Callout tone={error.kind ? "bad" : "plain"}>{visible(error.message)}</Callout>}
      {run.notice && (
        <Callout tone="warn">
          <Explained text={sentence(run.notice)} />
        </Callout>
      )}
      <div class="narrow stack">
        <Waiting workflowId={workflowId} runId={runId} gates={pendingWaits} requests={pendingPermissions} />
      </div>
      <Loaded query={steps}>{(listed) => <Workbench run={run} listed={listed} failedAt={error?.address} />}</Loaded>
    </>
  );
}

function Workbench({ run, listed, failedAt }: { run: GetResponse; listed: GetStepsResponse; failedAt?: string }) {
  const { step: selected = failedAt } = useRoute().params;
  const tree = useMemo(() => buildTree(listed.steps), [listed]);
  const lastMs = useMemo(
    () => listed.steps.reduce((last, step) => Math.max(last, step.endMs ?? step.startMs), 0),
    [listed],
  );
  const totalMs = run.status === Status.RUNNING && !run.held ? Math.max(lastMs, between(listed.startTime)) : lastMs;
  const node = tree.byAddress.get(selected ?? "");
  return (
    <div class="workbench">
      <div class="stack">
        {tree.roots.length ? (
          <Steps tree={tree} totalMs={totalMs} selected={selected} select={(step) => setParams({ step })} />
        ) : (
          <p class="quiet">No step has begun.</p>
        )}
        {listed.omitted > 0 && (
          <p class="quiet">{count(listed.omitted, "later step")} that did not fail are left out.</p>
        )}
        <div class="card panel">
          <h2>The run</h2>
          <Value title="Inputs" text={spell(run.inputs)} />
          <Value title="Outputs" text={spell(run.runOutputs?.values ?? {})} />
          {!Object.keys({ ...run.inputs, ...run.runOutputs?.values }).length && (
            <p class="quiet">It has no inputs, and has given no outputs.</p>
          )}
        </div>
      </div>
      <section class="card panel inspector" aria-label="Inspector">
        {node ? (
          <Inspector run={run} node={node} />
        ) : (
          <p class="quiet">
            Choose a step to see its inputs, outputs and source. The arrow keys move through the steps.
          </p>
        )}
      </section>
    </div>
  );
}

async function downloadTest(workflowId: string, runId: string, name: string) {
  const { tests, caveats } = await flow.exportTest({ workflowId, runId, workflowPath: `${name}.yaml` });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([tests], { type: "application/yaml" }));
  link.download = `${name}.test.yaml`;
  link.click();
  URL.revokeObjectURL(link.href);
  done(
    `Put it beside ${name}.yaml, and run flow test.${caveats.length ? " Its header says where it falls short of the run." : ""}`,
  );
}
