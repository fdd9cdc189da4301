// A workflow's schedule in words, with its coming firings.

import { durationMs } from "@bufbuild/protobuf/wkt";
import cronstrue from "cronstrue";
import { useCallback } from "preact/hooks";

import { flow } from "../../api";
import type { ScheduleTrigger } from "../../gen/flowstate/v1/trigger_pb";
import { useQuery } from "../../live";
import { useAction } from "../../parts/action";
import { Loaded, Section } from "../../parts/page";
import { Callout, Explained, Problem, Time } from "../../parts/text";
import { done } from "../../parts/toast";
import { visible } from "../../visible";
import { length, onTheClock, sentence } from "../../words";

const FIRINGS_SHOWN = 4;

function inWords({ cron, every, calendars, timeZone }: ScheduleTrigger): string[] {
  const zone = ` (${timeZone || "UTC"})`;
  const ofLine = (line: string) => {
    try {
      return cronstrue.toString(line, { use24HourTimeFormat: true, verbose: true }) + zone;
    } catch {
      return line;
    }
  };
  return [
    ...cron.map(ofLine),
    ...(every ? [`Every ${length(durationMs(every))}`] : []),
    ...calendars.map((calendar) => (calendar.comment || "At the times of a calendar") + zone),
  ];
}

export function Schedule({ name }: { name: string }) {
  const query = useQuery(
    useCallback(async (signal) => (await flow.describeSchedule({ name }, { signal })).schedule, [name]),
  );
  const action = useAction();
  const isPaused = query.data?.paused;
  const toggle = async () => {
    await (isPaused ? flow.resumeSchedule({ name }) : flow.pauseSchedule({ name }));
    done(isPaused ? "The schedule is live." : "The schedule is paused.");
  };
  return (
    <Section
      title="Schedule"
      actions={
        <button type="button" class="small" aria-disabled={action.isBusy} onClick={() => action.run(toggle)}>
          {isPaused ? "Unpause" : "Pause"}
        </button>
      }
    >
      <Problem text={action.error} />
      <Loaded query={query}>
        {({ trigger, note, notice, nextRunTimes }) => (
          <>
            {isPaused && <Callout tone="warn">It is paused. {note && visible(sentence(note))}</Callout>}
            {!isPaused && notice && (
              <Callout tone="warn">
                <Explained text={sentence(notice)} />
              </Callout>
            )}
            <ul class="card rows tight">
              {trigger &&
                inWords(trigger).map((words) => (
                  <li key={words}>
                    <strong>{visible(words)}</strong>
                  </li>
                ))}
              {nextRunTimes.slice(0, isPaused ? 0 : FIRINGS_SHOWN).map((time, index) => (
                <li key={index}>
                  <span class="grow">{onTheClock(time, { weekday: "short", timeZoneName: "short" })}</span>
                  <span class="quiet">
                    <Time of={time} />
                  </span>
                </li>
              ))}
            </ul>
          </>
        )}
      </Loaded>
    </Section>
  );
}
