// Resuming a run, with or without an edit. The dry run of exactly what is typed is shown before anything is done.

import { Code, ConnectError } from "@connectrpc/connect";
import { useCallback, useId, useMemo, useState } from "preact/hooks";

import { flow } from "../../api";
import type { ResumePlan } from "../../gen/flowstate/v1/run_pb";
import { useQuery } from "../../live";
import { Dialog, Input, itemsOf } from "../../parts/dialog";
import { Callout, Explained, Problem } from "../../parts/text";
import { done } from "../../parts/toast";
import { go, runHref } from "../../router";
import { visible } from "../../visible";
import { pause, sentence } from "../../words";

const TYPING_MS = 400;
/** The key of the Flowfile itself among the texts. No callee has an empty path. */
const MAIN = "";

type Texts = Record<string, string>;

interface Props {
  workflowId: string;
  runId: string;
  name: string;
  isEditing: boolean;
  close: () => void;
}

/** A run keeps only its own Flowfile, so its callees are taken from the saved workflow of that name, if there is one. */
async function loadTexts(workflowId: string, runId: string, name: string): Promise<Texts> {
  const { source } = await flow.get({ workflowId, runId, include: ["source"] });
  const saved = await flow.getWorkflow({ name }).catch((error) => {
    if (![Code.NotFound, Code.Unimplemented].includes(ConnectError.from(error).code)) throw error;
  });
  return { [MAIN]: source, ...saved?.files };
}

export function Resume({ workflowId, runId, name, isEditing, close }: Props) {
  const original = useQuery(
    useCallback(
      () => (isEditing ? loadTexts(workflowId, runId, name) : Promise.resolve({})),
      [workflowId, runId, name, isEditing],
    ),
    false,
  );
  const [edited, setEdited] = useState<Texts>();
  const [rerun, setRerun] = useState("");
  const [reason, setReason] = useState("");
  const [confirmUnknownOutcome, setConfirmed] = useState(false);

  const request = useMemo(() => {
    const { [MAIN]: source, ...callees } = edited ?? {};
    const files = Object.entries(callees).map(([name, text]) => ({ name, source: new TextEncoder().encode(text) }));
    return { workflowId, runId, source, files, reason, confirmUnknownOutcome, rerun: itemsOf(rerun) };
  }, [workflowId, runId, edited, reason, confirmUnknownOutcome, rerun]);
  const dryRun = useQuery(
    useCallback(
      (signal) => pause(TYPING_MS).then(() => flow.resumeRun({ ...request, dryRun: true }, { signal })),
      [request],
    ),
    false,
  );
  const plan = dryRun.data?.plan;

  const submit = async () => {
    const resumed = await flow.resumeRun(request);
    done(resumed.notice ? `Resumed. ${sentence(resumed.notice)}` : "Resumed.");
    go(runHref(resumed));
  };
  return (
    <Dialog
      title={isEditing ? "Edit and resume" : "Resume this run"}
      verb="Resume"
      submit={submit}
      close={close}
      isWide={isEditing}
      isBlocked={dryRun.isStale || !plan || plan.blockers.length > 0}
    >
      <Problem text={original.error} />
      {isEditing && original.data && <Editor texts={edited ?? original.data} change={setEdited} />}
      <section class={dryRun.isStale ? "plan stale" : "plan"} aria-live="polite" aria-busy={dryRun.isStale}>
        <h3>What it would do</h3>
        <Problem text={dryRun.error} />
        {plan ? (
          <Plan plan={plan} warnings={dryRun.data?.warnings ?? []} />
        ) : (
          !dryRun.error && <p class="quiet">Working that out…</p>
        )}
      </section>
      <details>
        <summary>More options</summary>
        <Input
          label="Steps to run again"
          name="rerun"
          hint="Ids or addresses. Their effects happen again."
          onInput={setRerun}
        />
        <Input label="Reason" name="reason" onInput={setReason} />
        <label class="check">
          <input type="checkbox" onChange={(event) => setConfirmed(event.currentTarget.checked)} />
          Retry a step that may have had its effect. I have checked that it did not.
        </label>
      </details>
    </Dialog>
  );
}

function Editor({ texts, change }: { texts: Texts; change: (texts: Texts) => void }) {
  const [path, setPath] = useState(MAIN);
  const id = useId();
  const addFiles = async (files: File[]) =>
    change({
      ...texts,
      ...Object.fromEntries(await Promise.all(files.map(async (file) => [file.name, await file.text()] as const))),
    });
  return (
    <div class="field">
      <div class="line">
        <label for={id} class="grow">
          Flowfile
        </label>
        {Object.keys(texts).length > 1 && (
          <select aria-label="File" onChange={(event) => setPath(event.currentTarget.value)}>
            {Object.keys(texts).map((name) => (
              <option key={name} value={name}>
                {visible(name) || "The workflow"}
              </option>
            ))}
          </select>
        )}
      </div>
      <textarea
        id={id}
        class="code editor"
        wrap="off"
        spellcheck={false}
        autocapitalize="off"
        value={texts[path]}
        onInput={(event) => change({ ...texts, [path]: event.currentTarget.value })}
      />
      {texts[path]?.includes("[redacted") && (
        <Callout tone="warn">
          A sensitive value in this text is shown as a marker, which an edit would keep. Put the value back, or read it
          from its input.
        </Callout>
      )}
      {/\b(call|use):/.test(texts[MAIN] ?? "") && (
        <label class="hint">
          Add the files that it calls{" "}
          <input type="file" multiple onChange={(event) => void addFiles([...(event.currentTarget.files ?? [])])} />
        </label>
      )}
    </div>
  );
}

function Plan({ plan, warnings }: { plan: ResumePlan; warnings: string[] }) {
  const lists = { Keeps: plan.kept, "Runs first": plan.first, "Asks again": plan.asksAgain };
  return (
    <>
      {plan.blockers.map((blocker) => (
        <Callout key={blocker} tone="bad">
          <Explained text={sentence(blocker)} />
        </Callout>
      ))}
      {[...warnings, ...(plan.failure ? [`It would fail at once: ${plan.failure}`] : [])].map((warning) => (
        <Callout key={warning} tone="warn">
          <Explained text={warning} />
        </Callout>
      ))}
      <dl class="pairs">
        {Object.entries(lists).map(
          ([title, addresses]) =>
            addresses.length > 0 && (
              <div key={title}>
                <dt>{title}</dt>
                <dd>{addresses.join(", ")}</dd>
              </div>
            ),
        )}
      </dl>
    </>
  );
}
