// What the card reads of the messages in flowstate/v1/run.proto, as plain JSON, and of the MCP Apps protocol.

interface Run {
  workflowId: string;
  runId: string;
  status: string;
  starter?: string;
  startTime?: string | null;
  notice?: string;
  /** Not a field of the message: the result's `_meta` says it. */
  isAnsweredInTerminal?: boolean;
  signalTool?: string;
  /** From `_meta` too: what a command needs to reach the same store or server, already quoted. */
  commandFlags?: string;
  error?: { message: string; address?: string };
  runOutputs?: Record<string, unknown>;
  progress?: { stepId?: string; pendingWaits?: Gate[]; pendingWaitsTruncated?: boolean } | null;
}

interface Gate {
  stepId: string;
  signalName: string;
  address?: string;
  path?: string[];
  deadline?: string | null;
  policed?: boolean;
  prompt?: string;
  promptTruncated?: boolean;
  approvals?: number;
  approvalsNeeded?: number;
  gathers?: boolean;
  payload?: import("../../../console/src/form").Field[];
}

/** What form.js defines. */
declare const forms: typeof import("../../../console/src/form");
type Values = import("../../../console/src/form").Values;

interface ToolResult {
  isError?: boolean;
  _meta?: Record<string, unknown>;
  content?: { type: string; text?: string }[];
}

interface HostContext {
  theme?: string;
  locale?: string;
  timeZone?: string;
  styles?: { variables?: Record<string, string | undefined> };
}

interface HostListener {
  result(result: ToolResult): void;
  cancelled(reason?: string): void;
  /** The locale or the time zone may have changed. */
  restyled(): void;
}

/** What became of an answer. */
interface Delivery {
  fate: "delivered" | "refused" | "undelivered" | "unknown";
  reason?: string;
}
