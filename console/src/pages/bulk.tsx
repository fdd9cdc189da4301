// Cancelling and resuming many runs at once.

import { useState } from "preact/hooks";

import { flow } from "../api";
import type { RunSummary } from "../gen/flowstate/v1/run_pb";
import { Dialog, Input, Opener, textOf } from "../parts/dialog";
import { canCancel, canResume } from "../parts/status";
import { Explained } from "../parts/text";
import { done } from "../parts/toast";
import { runHref } from "../router";
import { count, reasonOf } from "../words";

const AT_ONCE = 3;
const MAX_REFUSALS_SHOWN = 20;

interface Props {
  runs: RunSummary[];
  /** Changes which runs are selected. */
  keep: (runs: RunSummary[]) => void;
}

export function BulkActions({ runs, keep }: Props) {
  return (
    <>
      <Opener label="Resume…">
        {(close) => <Bulk verb="Resume" runs={runs.filter(canResume)} keep={keep} close={close} />}
      </Opener>
      <Opener label="Cancel…">
        {(close) => <Bulk verb="Cancel" runs={runs.filter(canCancel)} keep={keep} close={close} />}
      </Opener>
    </>
  );
}

function Bulk({ verb, runs: chosen, keep, close }: Props & { verb: "Resume" | "Cancel"; close: () => void }) {
  const [runs, setRuns] = useState(chosen);
  const [progress, setProgress] = useState("");
  const [refusals, setRefusals] = useState<[RunSummary, string][]>([]);
  const isResume = verb === "Resume";
  const past = isResume ? "Resumed" : "Cancelled";

  const submit = async (entries: FormData) => {
    const left = [...runs];
    const refused: typeof refusals = [];
    const work = async () => {
      for (let run = left.pop(); run; run = left.pop()) {
        const { workflowId, runId } = run;
        try {
          await (isResume
            ? flow.resumeRun({ workflowId, runId, reason: textOf(entries, "reason") })
            : flow.cancel({ workflowId, runId }));
        } catch (error) {
          refused.push([run, reasonOf(error)]);
        }
        setProgress(`${runs.length - left.length} of ${runs.length}…`);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    const outcome = `${past} ${count(runs.length - refused.length, "run")}.`;
    done(outcome);
    setProgress(refused.length ? `${outcome} ${refused.length} refused:` : "");
    setRefusals(refused);
    setRuns(refused.map(([run]) => run));
    keep(refused.map(([run]) => run));
    return !refused.length;
  };
  return (
    <Dialog
      title={`${verb} ${count(runs.length, "run")}?`}
      verb={`${verb} ${count(runs.length, "run")}`}
      submit={submit}
      close={close}
      isDangerous={!isResume}
      isBlocked={!runs.length}
    >
      <p>
        {isResume
          ? "Only failed, held and terminated runs are resumed. Each keeps its results, and one that might repeat an effect is refused."
          : "Only open runs are cancelled. Each stops, and runs the undo of the steps that it has finished."}
      </p>
      {isResume && <Input label="Reason" name="reason" />}
      <p role="status">{progress}</p>
      <ul class="refusals">
        {refusals.slice(0, MAX_REFUSALS_SHOWN).map(([run, reason]) => (
          <li key={run.runId}>
            <a href={runHref(run)}>{run.name}</a>: <Explained text={reason} />
          </li>
        ))}
      </ul>
    </Dialog>
  );
}
