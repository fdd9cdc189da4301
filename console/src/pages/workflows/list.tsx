// The saved workflows.

import { flow } from "../../api";
import { useQuery } from "../../live";
import { Heading, Loaded } from "../../parts/page";
import { Badge, lookOf } from "../../parts/status";
import { Empty, Time } from "../../parts/text";
import { href } from "../../router";
import { visible } from "../../visible";

const load = (signal: AbortSignal) => flow.listWorkflows({}, { signal });

export function WorkflowsPage() {
  return (
    <div class="narrow">
      <Heading title="Workflows" />
      <Loaded query={useQuery(load)}>
        {({ workflows }) =>
          workflows.length ? (
            <ul class="card rows">
              {workflows.map(({ name, description, version, schedule, webhooks, lastRun }) => (
                <li key={name}>
                  <div class="grow">
                    <p class="line">
                      <a class="name" href={href(["workflows", name])}>
                        {name}
                      </a>
                      <span class="chip">v{version}</span>
                      {schedule && (
                        <span class="chip">
                          {schedule.paused ? (
                            "paused"
                          ) : (
                            <>
                              next <Time of={schedule.nextRunTime} />
                            </>
                          )}
                        </span>
                      )}
                      {webhooks.length > 0 && <span class="chip">webhook</span>}
                    </p>
                    <p class="quiet clamp">{visible(description)}</p>
                  </div>
                  {lastRun ? <Badge look={lookOf(lastRun)} /> : <span class="quiet">Not run yet</span>}
                </li>
              ))}
            </ul>
          ) : (
            <Empty title="No workflow is saved">
              <p>
                Ask your agent to save one, or run <code>flow save workflow.yaml</code>. It then has versions, and its
                schedule is live.
              </p>
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}
