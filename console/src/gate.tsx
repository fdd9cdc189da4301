// The page that a gate's link opens. Loading it decides nothing.

import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";

import { GateService, type GetGateResponse, GetGateResponse_State as State } from "./gen/flowstate/v1/gate_pb";
import { RunResponse_Status as Status } from "./gen/flowstate/v1/run_pb";
import { Icon } from "./parts/icon";
import { AnswerForm, GateFacts, Prompt } from "./parts/question";
import { Badge, lookOf, Mark, STEP_LOOKS } from "./parts/status";
import { Callout, Explained, Problem, Time } from "./parts/text";
import { sendToken } from "./token";
import { visible } from "./visible";
import { pause, reasonOf, who } from "./words";

const GAP_MS = 1000;
const CLOSED: Partial<Record<State, [string, string]>> = {
  [State.ANSWERED]: ["This question has been answered", "There is nothing more to do."],
  [State.LAPSED]: ["This question has lapsed", "Its deadline passed before anybody answered."],
  [State.CLOSED]: ["This question is closed", "Its run no longer waits for an answer."],
};
const TRIGGERS: Record<string, string | undefined> = { schedule: "its schedule", webhook: "a webhook" };

// The address is relative, so that a proxy may serve the page under any path.
const gates = createClient(
  GateService,
  createConnectTransport({ baseUrl: "api", useBinaryFormat: true, interceptors: [sendToken] }),
);

/** Follows the gate, or after an answer the run, until there is nothing more to see. */
function useGate(link: string) {
  const [state, setState] = useState<{ shown?: GetGateResponse; error?: string }>({});
  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    void (async () => {
      for (let cursor = ""; !signal.aborted; await pause(GAP_MS)) {
        try {
          const shown = await gates.getGate({ link, cursor }, { signal });
          cursor = shown.cursor;
          setState({ shown });
          if (shown.state !== State.OPEN && shown.status !== Status.RUNNING) return;
        } catch (error) {
          if (signal.aborted) return;
          if ([Code.NotFound, Code.InvalidArgument].includes(ConnectError.from(error).code)) {
            return setState({ error: "This link is not valid. Check that all of it was copied from the message." });
          }
          setState((old) => ({ ...old, error: reasonOf(error) }));
          cursor = "";
        }
      }
    })();
    return () => stop.abort();
  }, [link]);
  return state;
}

function Page() {
  const [link, setLink] = useState(location.hash.slice(1));
  const [choice, setChoice] = useState<string>();
  const { shown, error } = useGate(link);
  const gate = shown?.gate;

  if (!shown) return <Notice title={error ? "This question cannot be shown" : "Loading…"} text={error} />;
  if (shown.status || choice) return <Afterwards shown={shown} choice={choice} />;
  if (!gate) {
    const [title, text] = CLOSED[shown.state] ?? ["This question is closed", ""];
    return <Notice title={title} text={text} />;
  }
  return (
    <div class="card ask">
      <h1 class="eyebrow">{shown.workflow} asks</h1>
      <Prompt gate={gate} />
      <GateFacts gate={gate}>
        <li>
          <Icon name="person" />
          <span>
            Started by {TRIGGERS[shown.trigger] ?? visible(who(shown.starter))}, <Time of={shown.startTime} />
          </span>
        </li>
      </GateFacts>
      <Problem text={error} />
      {shown.needsSignIn ? (
        <Callout tone="warn">
          <Explained text="It matters who answers this question, so a link is not enough. Answer it in the console, once you have signed in there, or with `flow signal`." />
        </Callout>
      ) : (
        <AnswerForm
          gate={gate}
          send={async (namedValues, choice) => {
            const { receipt } = await gates.answerGate({ link, payload: { namedValues } });
            history.replaceState(null, "", `#${receipt}`);
            setChoice(choice);
            setLink(receipt);
          }}
        />
      )}
    </div>
  );
}

function Notice({ title, text }: { title: string; text?: string }) {
  return (
    <div class="card ask">
      <h1 class="prompt">{title}</h1>
      <p class="quiet">{text}</p>
    </div>
  );
}

function Afterwards({ shown, choice }: { shown: GetGateResponse; choice?: string }) {
  return (
    <div class="card ask">
      <p class="eyebrow">{shown.workflow}</p>
      <h1 class="prompt">{choice ?? "Your answer was taken"}</h1>
      {shown.status !== Status.UNSPECIFIED && (
        <p class="outcome">
          The run: <Badge look={lookOf(shown)} />
        </p>
      )}
      {shown.afterwards.length > 0 && (
        <ol class="afterwards" aria-label="What the run did next">
          {shown.afterwards.map((step) => (
            <li key={step.address}>
              <Mark look={STEP_LOOKS[step.state]} />
              <span class="grow">{step.address}</span>
              <span class="quiet">{step.kind}</span>
            </li>
          ))}
        </ol>
      )}
    </div>
  );
}

// A phone may open the next link in the same tab.
addEventListener("hashchange", () => location.reload());
document.body.replaceChildren();
render(
  <main class="gate-page" aria-live="polite">
    <p class="brand">
      <img src="icon.svg" alt="" />
      Flowstate
    </p>
    <Page />
  </main>,
  document.body,
);
