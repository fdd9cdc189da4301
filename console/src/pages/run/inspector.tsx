// One step in full: its attempts, its source, and an expression evaluated with what it saw.

import { useCallback, useId, useState } from "preact/hooks";

import { flow } from "../../api";
import type { GetStepResponse, GetStepResponse_Attempt as Attempt, StepRun } from "../../gen/flowstate/v1/steps_pb";
import { useQuery } from "../../live";
import { useAction } from "../../parts/action";
import { Loaded } from "../../parts/page";
import { Badge, STEP_LOOKS } from "../../parts/status";
import { Callout, Code, Problem, Time } from "../../parts/text";
import { visible } from "../../visible";
import { between, count, length, sentence, who } from "../../words";
import type { Node } from "./tree";

interface RunIds {
  workflowId: string;
  runId: string;
}

export function Inspector({ run, node }: { run: RunIds; node: Node }) {
  return (
    <>
      <header class="line">
        <h2 class="address">{node.address}</h2>
        <Badge look={STEP_LOOKS[node.state]} />
      </header>
      {node.step ? (
        <Step key={node.address} run={run} step={node.step} tokens={node.tokens} />
      ) : (
        <p class="quiet">It holds {count(node.children.length, "step")}.</p>
      )}
    </>
  );
}

function Step({ run: { workflowId, runId }, step, tokens }: { run: RunIds; step: StepRun; tokens: number }) {
  const { address } = step;
  const revision = JSON.stringify([step.state, step.attempts, step.endMs, step.answered, tokens]);
  const query = useQuery(
    useCallback(
      (signal) => flow.getStep({ workflowId, runId, address }, { signal }),
      // eslint-disable-next-line hooks/exhaustive-deps -- It is loaded again when the step has moved on.
      [workflowId, runId, address, revision],
    ),
    false,
  );
  return (
    <Loaded query={query}>
      {(shown) => (
        <>
          {shown.error && !shown.attempts.at(-1)?.error && <Callout tone="bad">{visible(shown.error)}</Callout>}
          {shown.answers.map(({ sender, time, payload }, index) => (
            <section key={index}>
              <h3>
                Answered by {visible(who(sender))}, <Time of={time} />
              </h3>
              <Code text={payload} />
            </section>
          ))}
          <Turns turns={shown.turns} />
          {shown.attempts.map((attempt, index) => (
            <AttemptView key={attempt.number} attempt={attempt} isLast={index === shown.attempts.length - 1} />
          ))}
          {shown.outputs !== shown.attempts.at(-1)?.outputs && <Value title="Outputs" text={shown.outputs} />}
          <Value title={`Source, from line ${shown.sourceLine}`} text={outdent(shown.source)} />
          <Evaluate evaluate={(expression) => flow.getStep({ workflowId, runId, address, expression })} />
        </>
      )}
    </Loaded>
  );
}

export function Value({ title, text }: { title: string; text: string }) {
  if (!text || text === "{}") return null;
  return (
    <section>
      <h3>{title}</h3>
      <Code text={text} />
    </section>
  );
}

function outdent(source: string): string {
  return source.replace(new RegExp(`^ {0,${source.search(/\S|$/)}}`, "gm"), "");
}

function AttemptView({ attempt, isLast }: { attempt: Attempt; isLast: boolean }) {
  const { number, startTime, endTime, error, inputs, outputs, response, logs } = attempt;
  return (
    <details class="attempt" open={isLast}>
      <summary>
        <strong>Attempt {number}</strong>{" "}
        <span class="quiet">
          {endTime ? `${error ? "failed" : "succeeded"} in ${length(between(startTime, endTime))}` : "is under way"}
        </span>
      </summary>
      {error && <Callout tone="bad">{visible(error)}</Callout>}
      <Value title="Inputs" text={inputs} />
      <Value title="Outputs" text={outputs} />
      <Value title="Response" text={response} />
      <Value
        title="Logs"
        text={logs
          .map(({ level, message, fields }) =>
            [level, message, ...Object.entries(fields).map((it) => it.join("="))].join(" "),
          )
          .join("\n")}
      />
    </details>
  );
}

function Turns({ turns }: { turns: GetStepResponse["turns"] }) {
  if (!turns.length) return null;
  return (
    <ol class="turns">
      {turns.map(({ address, text, toolCalls, usage }, index) => (
        <li key={address}>
          <h3>
            Turn {index + 1} · {count(usage?.inputTokens ?? 0, "token")} in,{" "}
            {(usage?.outputTokens ?? 0).toLocaleString("en")} out
          </h3>
          {text && <p dir="auto">{visible(text)}</p>}
          {toolCalls.length > 0 && <Code text={toolCalls.join("\n")} />}
        </li>
      ))}
    </ol>
  );
}

function Evaluate({ evaluate }: { evaluate: (expression: string) => Promise<GetStepResponse> }) {
  const [expression, setExpression] = useState("");
  const [result, setResult] = useState<GetStepResponse>();
  const action = useAction();
  const id = useId();
  return (
    <form
      class="evaluate"
      onSubmit={(event) => {
        event.preventDefault();
        action.run(async () => setResult(await evaluate(expression)));
      }}
    >
      <label for={id}>Evaluate at this step</label>
      <div class="line">
        <input
          id={id}
          class="code grow"
          placeholder="CEL, such as inputs or steps"
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          value={expression}
          onInput={(event) => setExpression(event.currentTarget.value)}
        />
        <button aria-disabled={action.isBusy}>Evaluate</button>
      </div>
      <Problem text={action.error ?? (result?.expressionError && sentence(result.expressionError))} />
      <div role="status">{result?.value && <Code text={result.value} />}</div>
    </form>
  );
}
