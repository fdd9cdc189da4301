// A workflow as boxes inside boxes. A Flowfile is a tree, so it needs no graph layout.

import type { DiagramStep } from "../../gen/flowstate/v1/steps_pb";
import { Code, type Tone } from "../../parts/text";
import { visible } from "../../visible";

interface Box {
  step: DiagramStep;
  inner: Box[];
}

/** Any other kind is a task that reaches outside the run. */
const TONES: Record<string, Tone | undefined> = {
  gate: "warn",
  fail: "bad",
  ...Object.fromEntries(
    ["value", "log", "state", "wait", "for_each", "loop", "parallel", "switch", "call"].map((kind) => [kind, "plain"]),
  ),
};
/** A longer summary is cut in its box, so it is also under "Details". */
const SUMMARY_CHARACTERS = 240;

export function Diagram({ steps }: { steps: DiagramStep[] }) {
  const lists: Box[][] = [[]];
  for (const step of steps) {
    const box = { step, inner: [] };
    lists[step.depth]?.push(box);
    lists[step.depth + 1] = box.inner;
  }
  return <Flow boxes={lists[0] ?? []} />;
}

function Flow({ boxes }: { boxes: Box[] }) {
  if (!boxes.length) return <p class="quiet">Nothing</p>;
  return (
    <ol class="flow">
      {boxes.map((box, index) => (
        <StepBox key={index} {...box} />
      ))}
    </ol>
  );
}

function StepBox({ step: { id, kind, summary, description, condition, undo, notes, inputs }, inner }: Box) {
  const isCut = summary.length > SUMMARY_CHARACTERS;
  return (
    <li class={`box ${TONES[kind] ?? "info"}`}>
      {condition && (
        <p class="condition">
          Only if <code>{visible(condition)}</code>
        </p>
      )}
      <p class="line">
        <strong>{id}</strong>
        <span class={`badge ${TONES[kind] ?? "info"}`}>{kind}</span>
        {notes.map((note) => (
          <span key={note} class="chip">
            {visible(note)}
          </span>
        ))}
      </p>
      {description && <p class="quiet">{visible(description)}</p>}
      <p class="summary">{visible(isCut ? `${summary.slice(0, SUMMARY_CHARACTERS)}…` : summary)}</p>
      {undo && (
        <p class="summary">
          <span class="undo">Undo</span> {visible(undo)}
        </p>
      )}
      {(isCut || inputs.length > 0) && (
        <details>
          <summary>Details</summary>
          <Code text={[...(isCut ? [summary] : []), ...inputs].join("\n")} />
        </details>
      )}
      {inner[0]?.step.kind === "branch" ? (
        <div class="branches">
          {inner.map((branch, index) => (
            <div key={index}>
              <p class="condition">{visible(branch.step.summary)}</p>
              <Flow boxes={branch.inner} />
            </div>
          ))}
        </div>
      ) : (
        inner.length > 0 && <Flow boxes={inner} />
      )}
    </li>
  );
}
