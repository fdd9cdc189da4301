// One gate: its question, and the controls that answer it. The console and the gate's own page both have it.

import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";

import { answerOf, decides, fieldsOf, Form, valuesFromJson } from "../form";
import type { PendingWait } from "../gen/flowstate/v1/run_pb";
import type { Value } from "../gen/flowstate/v1/value_pb";
import { fieldOf, messagesOf } from "../values";
import { visible } from "../visible";
import { count, onTheClock } from "../words";
import { useAction } from "./action";
import { Fields } from "./fields";
import { Icon } from "./icon";
import { Callout, Problem, Time } from "./text";

/** A longer prompt is set as prose, and not as a headline. */
const MAX_HEADLINE_CHARACTERS = 140;

export function Prompt({ gate }: { gate: PendingWait }) {
  return (
    <>
      <p class={gate.prompt.length > MAX_HEADLINE_CHARACTERS ? "prompt long" : "prompt"} dir="auto">
        {visible(gate.prompt) || `Waiting for the signal “${gate.signalName}”`}
      </p>
      {gate.promptTruncated && <Callout tone="warn">This question is too long, and its end is not shown.</Callout>}
    </>
  );
}

export function GateFacts({ gate, children }: { gate: PendingWait; children?: ComponentChildren }) {
  return (
    <ul class="facts">
      {children}
      <li>
        <Icon name="clock" />
        {gate.deadline ? (
          <span>
            Closes <Time of={gate.deadline} />, {onTheClock(gate.deadline)}
          </span>
        ) : (
          "No deadline"
        )}
      </li>
      {gate.approvalsNeeded > 0 && (
        <li>
          <Icon name="check" />
          {gate.approvals} of {count(gate.approvalsNeeded, "approval")}
        </li>
      )}
      {gate.policed && (
        <li>
          <Icon name="lock" />A policy says who may answer
        </li>
      )}
    </ul>
  );
}

interface Props {
  gate: PendingWait;
  /** `choice` is the word for what was done, such as "Approved". */
  send: (namedValues: Record<string, Value>, choice: string) => Promise<unknown>;
}

export function AnswerForm({ gate, send }: Props) {
  const question = { ...gate, payload: gate.payload.map(fieldOf) };
  const [form] = useState(() => new Form(fieldsOf(question)));
  const [note, setNote] = useState("");
  const action = useAction();
  const id = useId();
  const isDecision = decides(question);
  const isFreeForm = !isDecision && !gate.payload.length;

  const answer = (approved: boolean) =>
    action.run(async () => {
      const values = isFreeForm ? valuesFromJson(note) : answerOf(question, form, approved, note.trim());
      if (values) await send(messagesOf(values), !isDecision ? "Sent" : approved ? "Approved" : "Rejected");
    });
  return (
    <div class="answer">
      <Fields form={form} />
      {(isDecision || isFreeForm) && (
        <div class="field">
          <label for={id}>
            {isFreeForm ? "Payload, as JSON" : "Comment"}
            <span class="optional"> (optional)</span>
          </label>
          <textarea
            id={id}
            class={isFreeForm ? "code" : ""}
            rows={1}
            dir="auto"
            value={note}
            onInput={(event) => setNote(event.currentTarget.value)}
          />
        </div>
      )}
      <Problem text={action.error} />
      <div class="buttons">
        <button type="button" class="primary" aria-disabled={action.isBusy} onClick={() => answer(true)}>
          <Icon name="check" />
          {isDecision ? "Approve" : "Send"}
        </button>
        {isDecision && (
          <button type="button" aria-disabled={action.isBusy} onClick={() => answer(false)}>
            <Icon name="cross" />
            Reject
          </button>
        )}
      </div>
    </div>
  );
}
