// All that a workflow can use outside Flowstate, and what of that its profile lacks.

import type { Need } from "../../gen/flowstate/v1/permission_pb";
import type { Reach } from "../../gen/flowstate/v1/steps_pb";
import { Callout, Code } from "../../parts/text";
import { visible } from "../../visible";

export function ReachList({ reach, needs }: { reach: Reach[]; needs: Need[] }) {
  if (!reach.length) return <p class="quiet">No host, secret, command, tool or model.</p>;
  return (
    <>
      <ul class="card rows tight">
        {reach.map(({ kind, name, methods, byDefault }, index) => (
          <li key={index}>
            <span class="kind quiet">{kind}</span>
            <div class="grow">
              {name ? (
                <code>{visible(name)}</code>
              ) : (
                <strong>Any that its profile allows, chosen during the run</strong>
              )}
              {byDefault && <span class="quiet"> or another, if an input says so</span>}
              <p class="hint">
                {methods.map((method) => (method === "*" ? "any method" : visible(method))).join(", ")}
              </p>
            </div>
          </li>
        ))}
      </ul>
      {needs.length > 0 && (
        <Callout tone="warn">
          <p>Its profile lacks some of this, so a run would wait for it. To grant it:</p>
          <Code text={needs.map((need) => need.command || `# ${need.note}`).join("\n")} />
        </Callout>
      )}
    </>
  );
}
