// What a run waits for a person to do: its gates, and its requests for permissions.

import type { ComponentChildren } from "preact";

import { flow, operator } from "../api";
import { DecideRequestRequest_Choice as Choice } from "../gen/flowstate/v1/operator_pb";
import type { PendingPermission } from "../gen/flowstate/v1/permission_pb";
import type { PendingWait } from "../gen/flowstate/v1/run_pb";
import { href } from "../router";
import { useRole } from "../session";
import { visible } from "../visible";
import { useAction } from "./action";
import { AnswerForm, GateFacts, Prompt } from "./question";
import { Callout, Code, Problem, Time } from "./text";
import { done } from "./toast";

const NOUNS: Record<string, string | undefined> = { tool: "MCP server" };
const SETTINGS: Record<string, string | undefined> = { secret: "secrets", tool: "tools", model: "models" };

interface Props {
  workflowId: string;
  runId: string;
  gates: PendingWait[];
  requests: PendingPermission[];
  /** Says which run it is, where the page does not. */
  origin?: ComponentChildren;
}

export function Waiting({ workflowId, runId, gates, requests, origin }: Props) {
  const canAnswer = useRole("approver");
  return (
    <>
      {requests.map((request) => (
        <article class="card ask" key={JSON.stringify([request.kind, request.name, request.profile, request.method])}>
          {origin}
          <Request workflowId={workflowId} request={request} />
        </article>
      ))}
      {gates.map((gate) => (
        <article class="card ask" key={`${runId} ${gate.address}`}>
          {origin}
          <Prompt gate={gate} />
          <GateFacts gate={gate} />
          {!canAnswer && <p class="quiet">Your role cannot answer this.</p>}
          {canAnswer && (
            <AnswerForm
              gate={gate}
              send={async (namedValues, choice) => {
                await flow.signal({
                  workflowId,
                  runId,
                  name: gate.signalName,
                  gate: gate.address,
                  payload: { namedValues },
                });
                done(`${choice}.`);
              }}
            />
          )}
        </article>
      ))}
    </>
  );
}

function Request({ workflowId, request }: { workflowId: string; request: PendingPermission }) {
  const action = useAction();
  const canDecide = useRole("operator");
  const { kind, name, method, profile, command, address, deadline } = request;
  const button = (label: string, choice: Choice, outcome: string, className?: string) => (
    <button
      type="button"
      class={className}
      aria-disabled={action.isBusy}
      onClick={() =>
        action.run(() => operator.decideRequest({ workflowId, request, choice }).then(() => done(outcome)))
      }
    >
      {label}
    </button>
  );
  return (
    <>
      <p class="prompt">
        {kind === "host" ? `Allow ${method ? `${method} ` : ""}requests to ` : `It needs the ${NOUNS[kind] ?? kind} `}
        <code>{visible(name)}</code>
        {kind === "host" && "?"}
      </p>
      <p class="quiet">
        The step <code>{address}</code> asks, under the profile <code>{profile}</code>. With no answer, it fails{" "}
        <Time of={deadline} />.
      </p>
      {request.private && <Callout tone="warn">This address is on this machine or on a private network.</Callout>}
      {kind !== "host" && <Code text={command} />}
      <Problem text={action.error} />
      {!canDecide && <p class="quiet">An operator must decide this.</p>}
      {canDecide && (
        <div class="buttons">
          {kind === "host" && button("For this run", Choice.THIS_RUN, "Allowed for this run.", "primary")}
          {kind === "host" && button("Always", Choice.ALWAYS, `Allowed for the profile ${profile}.`)}
          {SETTINGS[kind] && (
            <a class="button primary" href={href(["settings", SETTINGS[kind]])}>
              Add it in Settings
            </a>
          )}
          {button("No", Choice.NO, "Denied. The step fails.")}
        </div>
      )}
    </>
  );
}
