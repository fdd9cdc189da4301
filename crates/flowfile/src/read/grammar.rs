//! What stands under each key of a Flowfile, for the formatter, the schema and editors.
//!
//! The keys are those that the readers accept: if a list here differs from its reader's, the crate does not build.
//! They are in the order that `flow fmt` gives them.

use super::{
    FILE, PLUGIN, controls, declarations, failures, functions, models, modules, policies, schedule, settings, signals,
    steps, triggers, types,
};
use crate::tools::form::Form::{self, *};
use crate::tools::form::Key;

const fn key(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, about, is_required: false }
}

const fn needs(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, about, is_required: true }
}

/// A mapping with `keys`, which must be exactly the `accepted` ones.
const fn mapping(accepted: &[&[&str]], keys: &'static [Key]) -> Form {
    let (mut list, mut count) = (0, 0);
    while list < accepted.len() {
        let mut index = 0;
        while index < accepted[list].len() {
            let mut found = 0;
            while !keys[found].name.eq_ignore_ascii_case(accepted[list][index]) {
                found += 1;
            }
            index += 1;
        }
        count += index;
        list += 1;
    }
    assert!(count == keys.len(), "a key is described, but no reader accepts it");
    Mapping(keys)
}

const fn names<T: Copy, const N: usize>(words: [(&'static str, T); N]) -> [&'static str; N] {
    let mut names = [""; N];
    let mut index = 0;
    while index < N {
        names[index] = words[index].0;
        index += 1;
    }
    names
}

const DESCRIPTION: Key = key("description", Text, "What it is for, in words.");
const STEPS: Key = needs("steps", List(&Step), "The steps, which run in written order.");
const MUST: Key = key("must", Rule, "A CEL condition on `this` that the value must meet.");
const SENSITIVE: Key = key("sensitive", Bool, "Withhold the value wherever the run is shown.");
const VALUES: Key = key("values", List(&Text), "The members of an `enum`.");
const TIMEOUT: Key = key("timeout", Duration, "The time limit of one attempt.");
const TOTAL_TIMEOUT: Key = key("total_timeout", Duration, "The time limit of all attempts together.");
const DIGEST: Key = key("digest", Text, "Pins the file: `sha256:` and the digest of its bytes.");
const WITH: Key = key("with", Arguments, "The values to pass, by name.");

pub(crate) const WHOLE_FILE: Form = mapping(
    &[FILE.keys],
    &[
        needs("edition", Words(&[crate::EDITION, "v2026.3"]), "The edition of the language."),
        key("name", Text, "The workflow's name."),
        key("labels", Entries(&Any), "Text that each run carries, for listing and filtering."),
        DESCRIPTION,
        key(
            "plugins",
            Entries(&Either(&[Text, PLUGIN_ENTRY])),
            "The plugins that it needs, with their least versions.",
        ),
        key("use", Entries(&IMPORT), "Modules to import, by alias."),
        key("types", Entries(&Either(&[RECORD, SCALAR])), "Named records and scalars."),
        key("errors", Entries(&Either(&[Nothing, ERROR])), "The errors that `fail` may raise."),
        key("functions", Entries(&FUNCTION), "Named expressions with parameters."),
        key("inputs", Entries(&INPUT), "What a run is given. Expressions read `inputs.NAME`."),
        key(
            "triggers",
            Either(&[TRIGGERS, List(&Either(&[WEBHOOK, SCHEDULE_ENTRY, MANUAL_ENTRY]))]),
            "What starts a run.",
        ),
        key("concurrency", CONCURRENCY, "Lets only one run with the same key be open."),
        key("signals", Entries(&POLICY), "Who may send each signal."),
        key("debug", POLICY, "Who may debug a run."),
        key("on_failure", Words(&["undo", "hold"]), "Whether a failed run compensates, or is held to be resumed."),
        key("step_defaults", DEFAULTS, "Time limits and retries for each task that has none."),
        key("vars", Entries(&Any), "Constants. Expressions read `vars.NAME`."),
        key("steps", List(&Step), STEPS.about),
        key("outputs", Entries(&OUTPUT), "What a completed run gives."),
    ],
);

pub(crate) const STEP: Form = mapping(
    &[steps::STEP.keys, &steps::CONTROLS],
    &[
        needs("id", Text, "The step's name. Later steps read `steps.ID`."),
        DESCRIPTION,
        key("if", Expression, "The step is skipped unless this is true."),
        key("vars", Entries(&Any), "Values that this step reads by their bare names."),
        key("async", Bool, "Go on without waiting for this task, until a step reads it."),
        TIMEOUT,
        TOTAL_TIMEOUT,
        RETRY,
        key("continue_on_error", Either(&[Bool, List(&ErrorName)]), "Go on after any failure, or after these kinds."),
        key("value", Expression, "Computes a value."),
        key("switch", SWITCH, "Runs the steps of the case that matches a value."),
        key("for_each", FOR_EACH, "Runs steps for each item of a list."),
        key("loop", LOOP, "Repeats steps until a condition holds."),
        key("parallel", List(&mapping(&[controls::BRANCH.keys], &[STEPS])), "Runs branches at the same time."),
        key("call", Path, "Runs another Flowfile."),
        key("sleep", Duration, "Waits for a length of time."),
        key("wait_until", Expression, "Waits until a time."),
        key("wait_for_signal", Either(&[Text, GATE]), "Waits for a signal, such as a person's approval."),
        key("wait_for_signals", BATCH, "Waits for several signals, or for a quorum."),
        key("fail", FAIL, "Fails with a declared error."),
        key("agent", AGENT, "Lets a model call tools until it has an answer."),
        DIGEST,
        WITH,
        key("undo", Undo, "The task that reverses this one if the run fails or is cancelled."),
    ],
);

const PLUGIN_ENTRY: Form = mapping(
    &[PLUGIN.keys],
    &[needs("version", Text, "The least version, as in `v1.4.0`."), key("credentials", Any, "Not supported.")],
);
const IMPORT: Form =
    mapping(&[modules::IMPORT.keys], &[needs("path", Path, "The module's file, from this one's folder."), DIGEST]);
const ERROR: Form = mapping(&[failures::ERROR.keys], &[DESCRIPTION]);
const RECORD: Form = mapping(
    &[types::RECORD.keys],
    &[DESCRIPTION, needs("fields", Entries(&INPUT), "The record's fields, each written as an input is."), MUST],
);
const SCALAR: Form = mapping(
    &[types::SCALAR.keys],
    &[
        needs("type", TypeName, "The type that it narrows."),
        DESCRIPTION,
        key("example", Any, "A value that fits."),
        MUST,
    ],
);
const FUNCTION: Form = mapping(
    &[functions::FUNCTION.keys],
    &[
        DESCRIPTION,
        key("params", Entries(&TypeName), "The type of each parameter, in order."),
        needs("returns", TypeName, "The type of the result."),
        needs("body", Expression, "An expression that reads only the parameters."),
    ],
);
const INPUT: Form = mapping(
    &[declarations::INPUT.keys],
    &[
        needs("type", TypeName, "Such as `string`, `int`, `list(string)`, `enum`, or a name under `types`."),
        VALUES,
        key("required", Bool, "Whether it must be given."),
        key("default", Any, "The value if none is given."),
        DESCRIPTION,
        key("example", Any, "A value that fits."),
        SENSITIVE,
        key("min_len", Count, "The least length of a string."),
        key("max_len", Count, "The greatest length of a string."),
        key("min_items", Count, "The fewest items of a list."),
        key("max_items", Count, "The most items of a list."),
        MUST,
    ],
);
const OUTPUT: Form = mapping(
    &[declarations::OUTPUT.keys],
    &[
        needs("value", Expression, "What it is computed from."),
        key("type", TypeName, "The type that it must have."),
        VALUES,
        DESCRIPTION,
        MUST,
        SENSITIVE,
    ],
);
const CONCURRENCY: Form = mapping(
    &[settings::CONCURRENCY.keys],
    &[
        needs("key", Any, "Text, which may read `inputs`."),
        key("on_conflict", Words(&names(settings::CONFLICTS)), "What a second run with the key does."),
    ],
);
const POLICY: Form = mapping(
    &[policies::POLICY.keys],
    &[
        needs(
            "allow",
            Either(&[Expression, List(&POLICY_RULE)]),
            "A condition on `sender`, or rules of which one must match.",
        ),
        key("distinct_from_starter", Bool, "Refuse whoever started the run."),
    ],
);
const POLICY_RULE: Form = mapping(
    &[policies::RULE.keys],
    &[
        key("subject", Text, "The sender, as `issuer#subject`."),
        key("namespace", Text, "The sender's tenant."),
        key("claims", Entries(&Text), "Claims that the sender's token must have."),
    ],
);

const DEFAULTS: Form = mapping(&[failures::DEFAULTS.keys], &[TIMEOUT, TOTAL_TIMEOUT, RETRY]);
const RETRY: Key = key(
    "retry",
    Either(&[
        Nothing,
        mapping(
            &[failures::RETRY.keys],
            &[
                key("attempts", Count, "The most attempts, the first included."),
                key("interval", Duration, "The delay before the second attempt."),
                key("backoff", Number, "Each delay is this many times the one before."),
                key("max_interval", Duration, "The longest delay."),
                key("only", List(&ErrorName), "Retry only these kinds of error."),
                key("except", List(&ErrorName), "Do not retry these kinds."),
            ],
        ),
    ]),
    "How a failed attempt is repeated.",
);
const FAIL: Form = mapping(
    &[failures::FAIL.keys],
    &[needs("error", ErrorName, "A name under `errors`."), key("message", Any, "What went wrong.")],
);

const SWITCH: Form = mapping(
    &[controls::SWITCH.keys],
    &[
        needs("value", Expression, "The value to match."),
        needs(
            "cases",
            List(&mapping(&[controls::CASE.keys], &[needs("case", Any, "A literal, or a list of them."), STEPS])),
            "The cases.",
        ),
        key("default", mapping(&[controls::DEFAULT.keys], &[STEPS]), "What runs if no case matches."),
    ],
);
const FOR_EACH: Form = mapping(
    &[controls::FOR_EACH.keys],
    &[
        needs("items", Expression, "The list."),
        key("as", Text, "The name by which the steps read an item. The default is `item`."),
        key("max_parallel", Count, "How many items are under way at once."),
        STEPS,
    ],
);
const LOOP: Form = mapping(
    &[controls::LOOP.keys],
    &[
        key("as", Text, "The name by which the steps read the loop's state."),
        key("init", Any, "The state of the first round."),
        key("max_iterations", Either(&[Count, Words(&["unlimited"])]), "The most rounds."),
        STEPS,
        needs("until", Expression, "Checked after each round. The loop ends once it is true."),
        key("update", Any, "The state of the next round."),
    ],
);

const SIGNAL_NAME: Key = needs("name", Text, "The signal's name.");
const PROMPT: Key = key("prompt", Any, "The question that a person is shown.");
const DEADLINE: Key = key("timeout", Duration, "How long to wait.");
const PAYLOAD: Key = key("payload", Entries(&INPUT), "The fields of an answer, each written as an input is.");
const GATE_OUTPUTS: Key = key("outputs", Arguments, "Replaces the step's outputs.");
const GATE: Form = mapping(&[signals::GATE.keys], &[SIGNAL_NAME, PROMPT, DEADLINE, PAYLOAD, GATE_OUTPUTS]);
const BATCH: Form = mapping(
    &[signals::BATCH.keys],
    &[
        SIGNAL_NAME,
        PROMPT,
        DEADLINE,
        key("max_batch", Count, "The most signals that it takes."),
        key(
            "quorum",
            mapping(
                &[signals::QUORUM.keys],
                &[
                    needs("approve", Count, "How many must approve."),
                    key("distinct", Bool, "Whether they must be different senders."),
                    key("exclude", Any, "Senders whose approval does not count."),
                    key("veto", Expression, "A signal for which this is true ends the vote."),
                ],
            ),
            "Waits for enough approvals.",
        ),
        PAYLOAD,
        GATE_OUTPUTS,
    ],
);
const AGENT: Form = mapping(
    &[models::AGENT.keys],
    &[
        needs("model", Any, "A model that `flow model` has named."),
        key("system", Any, "Standing instructions."),
        needs("prompt", Any, "The job."),
        needs("tools", Any, "The tools that it may call, as in `[files.*]`."),
        key("approve", Any, "Which calls wait for a person: `writes`, `all`, `none`, or a list."),
        key("schema", Any, "A record type or a JSON Schema that the answer must fit."),
        key("max_turns", Any, "The most turns."),
        key("max_tokens", Any, "The most tokens of all turns together."),
    ],
);

const SCHEDULE: Key = key(
    "schedule",
    mapping(
        &[schedule::SCHEDULE.keys],
        &[
            key("cron", Either(&[Text, List(&Text)]), "Cron lines."),
            key("every", Duration, "A fixed interval."),
            key("calendars", Either(&[CALENDAR, List(&CALENDAR)]), "Times by their fields."),
            key("time_zone", Text, "Such as `Europe/Paris`. The default is UTC."),
            key("jitter", Duration, "The most that a firing is delayed at random."),
            key("overlap", Words(&names(schedule::OVERLAPS)), "What a firing does while the last run is open."),
            key("start_at", Text, "No firing comes before this time."),
            key("end_at", Text, "No firing comes after this time."),
            key("catchup_window", Duration, "How late a missed firing may still start."),
            key("pause_on_failure", Bool, "Pause the schedule when a run fails."),
        ],
    ),
    "Starts a run at set times.",
);
const RANGE: Form = Either(&[
    Count,
    mapping(
        &[schedule::RANGE.keys],
        &[
            needs("start", Count, "The first number."),
            key("end", Count, "The last number."),
            key("step", Count, "The distance between two."),
        ],
    ),
]);
const RANGES: Form = Either(&[List(&RANGE), RANGE]);
const CALENDAR: Form = mapping(
    &[schedule::CALENDAR.keys],
    &[
        key("year", RANGES, "Years."),
        key("month", RANGES, "From 1 to 12."),
        key("day_of_month", RANGES, "From 1 to 31."),
        key("day_of_week", RANGES, "From 0 for Sunday to 6."),
        key("hour", RANGES, "From 0 to 23."),
        key("minute", RANGES, "From 0 to 59."),
        key("second", RANGES, "From 0 to 59."),
        key("comment", Text, DESCRIPTION.about),
    ],
);
const MANUAL: Key = key(
    "manual",
    Either(&[
        Words(&["denied"]),
        mapping(
            &[triggers::MANUAL.keys],
            &[
                key("require_reason", Bool, "Whether a start must give a reason."),
                key("allow", Expression, "A condition on `sender`."),
                key("allowed_principals", Either(&[Text, List(&Text)]), "Who may start a run."),
            ],
        ),
    ]),
    "Limits starts by hand.",
);
const TRIGGERS: Form = mapping(&[triggers::TRIGGERS.keys], &[SCHEDULE, MANUAL]);
const SCHEDULE_ENTRY: Form = mapping(&[triggers::SCHEDULE_ENTRY.keys], &[Key { is_required: true, ..SCHEDULE }]);
const MANUAL_ENTRY: Form = mapping(&[triggers::MANUAL_ENTRY.keys], &[Key { is_required: true, ..MANUAL }]);
const WEBHOOK: Form = mapping(
    &[triggers::WEBHOOK.keys],
    &[
        needs("webhook", Text, "The webhook's name, which ends its URL."),
        needs("verify", Entries(&Any), "A signature scheme and its secret."),
        key("when", Expression, "A delivery is ignored unless this is true."),
        needs("idempotency_key", Expression, "Deliveries with the same key start one run."),
        WITH,
        key(
            "signal",
            mapping(
                &[triggers::SIGNAL.keys],
                &[SIGNAL_NAME, needs("correlate", Expression, "The entity key of the run to signal."), WITH],
            ),
            "Signals an open run, and starts none.",
        ),
        key("respond_within", Duration, "Answer with the run's outputs, if it ends in this time."),
    ],
);
