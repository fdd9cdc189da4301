// How a run and a step stand, each as a word, a tone and an icon.

import { RunResponse_Status as Status } from "../gen/flowstate/v1/run_pb";
import { StepRun_State as State } from "../gen/flowstate/v1/steps_pb";
import { Icon, type IconName } from "./icon";
import type { Tone } from "./text";

export type Look = [label: string, tone: Tone, icon: IconName];

export interface RunFacts {
  status: Status;
  held?: boolean;
  stalled?: boolean;
  resumed?: boolean;
  pendingWaits?: unknown[];
  pendingPermissions?: unknown[];
}

const ENDINGS: Partial<Record<Status, Look>> = {
  [Status.COMPLETED]: ["Completed", "good", "check"],
  [Status.FAILED]: ["Failed", "bad", "cross"],
  [Status.TIMED_OUT]: ["Timed out", "bad", "cross"],
  [Status.CANCELED]: ["Cancelled", "plain", "stop"],
  [Status.TERMINATED]: ["Terminated", "plain", "stop"],
};

export const STEP_LOOKS: Record<State, Look> = {
  [State.UNSPECIFIED]: ["Unknown", "plain", "dash"],
  [State.RUNNING]: ["Running", "info", "busy"],
  [State.WAITING]: ["Waiting", "warn", "clock"],
  [State.COMPLETED]: ["Completed", "good", "check"],
  [State.FAILED]: ["Failed", "bad", "cross"],
  [State.TOLERATED]: ["Failed, and tolerated", "warn", "alert"],
  [State.SKIPPED]: ["Skipped", "plain", "dash"],
  [State.STOPPED]: ["Stopped", "plain", "stop"],
  [State.KEPT]: ["Kept from the run before", "good", "kept"],
};

export function lookOf(run: RunFacts): Look {
  if (run.resumed) return ["Resumed", "plain", "kept"];
  if (run.stalled) return ["Stalled", "bad", "alert"];
  if (run.held) return ["Held", "bad", "alert"];
  if (run.pendingWaits?.length || run.pendingPermissions?.length) return ["Waiting", "warn", "clock"];
  return ENDINGS[run.status] ?? ["Running", "info", "busy"];
}

export function canCancel(run: RunFacts): boolean {
  return run.status === Status.RUNNING;
}

export function canResume(run: RunFacts): boolean {
  return (
    !run.resumed && (Boolean(run.held) || [Status.FAILED, Status.TIMED_OUT, Status.TERMINATED].includes(run.status))
  );
}

export function Badge({ look: [label, tone, icon] }: { look: Look }) {
  return (
    <span class={`badge ${tone}`}>
      <Icon name={icon} />
      {label}
    </span>
  );
}

/** The icon alone. */
export function Mark({ look: [label, tone, icon] }: { look: Look }) {
  return (
    <span class={`mark ${tone}`} role="img" aria-label={label} title={label}>
      <Icon name={icon} />
    </span>
  );
}
