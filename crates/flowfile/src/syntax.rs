//! All of a Flowfile that could be read, with its positions: what pass 1 builds and pass 2 checks.

use std::rc::Rc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_cel::Timestamp;
use flowstate_yaml::Span;

use crate::slot::Slot;
use crate::unit::Unit;

pub(crate) struct Spanned<T> {
    pub(crate) span: Span,
    pub(crate) value: T,
}

pub(crate) type Text = Spanned<String>;

/// An entry of a mapping whose keys the author chooses.
pub(crate) struct Named<'a, T> {
    pub(crate) name: &'a str,
    pub(crate) key: Span,
    pub(crate) value: T,
}

pub(crate) type Slots<'a> = Vec<Named<'a, Slot<'a>>>;

pub(crate) struct File<'a> {
    pub(crate) name: Option<Text>,
    pub(crate) description: Option<String>,
    pub(crate) is_module: bool,
    pub(crate) labels: Slots<'a>,
    pub(crate) imports: Imports,
    pub(crate) functions: Vec<Named<'a, Function<'a>>>,
    /// Whether some type or function could not be read, and so none should be judged.
    pub(crate) has_lost_declarations: bool,
    pub(crate) concurrency: Option<Concurrency<'a>>,
    pub(crate) holds_on_failure: bool,
    pub(crate) debug: Option<Policy<'a>>,
    pub(crate) plugins: Vec<Named<'a, String>>,
    pub(crate) inputs: Vec<Named<'a, Input<'a>>>,
    pub(crate) types: Vec<Named<'a, TypeDeclaration<'a>>>,
    /// Each with its description.
    pub(crate) errors: Vec<Named<'a, Option<String>>>,
    pub(crate) vars: Slots<'a>,
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) outputs: Vec<Named<'a, Output<'a>>>,
    pub(crate) signals: Vec<Named<'a, Policy<'a>>>,
    pub(crate) triggers: Option<Triggers<'a>>,
}

/// What `use` brings, under qualified names.
#[derive(Default)]
pub(crate) struct Imports {
    pub(crate) aliases: Vec<Text>,
    pub(crate) modules: Vec<pb::Module>,
    pub(crate) types: Vec<pb::TypeDeclaration>,
    pub(crate) functions: Vec<pb::FunctionDeclaration>,
    pub(crate) errors: Vec<pb::ErrorDeclaration>,
    /// How many levels of modules that is.
    pub(crate) depth: usize,
}

pub(crate) struct Function<'a> {
    pub(crate) description: Option<String>,
    pub(crate) params: Vec<Named<'a, pb::Type>>,
    pub(crate) result: pb::Type,
    pub(crate) body: Slot<'a>,
    /// None if its body has a fault.
    pub(crate) compiled: Option<Rc<crate::functions::Function>>,
}

pub(crate) struct Concurrency<'a> {
    pub(crate) key: Slot<'a>,
    pub(crate) on_conflict: pb::concurrency::OnConflict,
}

/// A `must` or an `allow`: CEL that is kept as text.
#[derive(Clone)]
pub(crate) struct Condition {
    pub(crate) span: Span,
    /// With functions and scalar types put in.
    pub(crate) value: String,
    /// As it was written, if that differs.
    pub(crate) source: Option<String>,
}

pub(crate) struct Input<'a> {
    pub(crate) span: Span,
    pub(crate) ty: Typing,
    pub(crate) required: bool,
    pub(crate) default: Option<Slot<'a>>,
    pub(crate) example: Option<Slot<'a>>,
    pub(crate) description: Option<String>,
    pub(crate) sensitive: bool,
    pub(crate) values: Option<Spanned<Vec<String>>>,
    pub(crate) min_len: Option<u64>,
    pub(crate) max_len: Option<u64>,
    pub(crate) min_items: Option<u64>,
    pub(crate) max_items: Option<u64>,
    pub(crate) must: Option<Condition>,
}

/// What a `type` says.
#[derive(Default)]
pub(crate) struct Typing {
    pub(crate) outline: pb::input_declaration::Type,
    /// Set unless it is one of [`INPUT_TYPES`].
    pub(crate) full: Option<pb::Type>,
    /// The `must` that a scalar type in it brings.
    pub(crate) rule: Option<String>,
    /// Its name, if it is a scalar type.
    pub(crate) scalar_name: Option<String>,
    /// Whether it reaches a record with a sensitive field.
    pub(crate) is_sensitive: bool,
}

pub(crate) struct TypeDeclaration<'a> {
    pub(crate) description: Option<String>,
    pub(crate) must: Option<Condition>,
    pub(crate) definition: Definition<'a>,
}

pub(crate) enum Definition<'a> {
    Record(Vec<Named<'a, Input<'a>>>),
    Scalar { base: pb::input_declaration::Type, example: Option<Slot<'a>> },
}

/// The types that one word says all about.
pub(crate) const INPUT_TYPES: [(&str, pb::input_declaration::Type); 10] = {
    use pb::input_declaration::Type::*;
    [
        ("string", TYPE_STRING),
        ("int", TYPE_INT),
        ("float", TYPE_FLOAT),
        ("bool", TYPE_BOOL),
        ("struct", TYPE_STRUCT),
        ("list", TYPE_LIST),
        ("enum", TYPE_ENUM),
        ("timestamp", TYPE_TIMESTAMP),
        ("duration", TYPE_DURATION),
        ("bytes", TYPE_BYTES),
    ]
};

pub(crate) fn type_name(ty: pb::input_declaration::Type) -> &'static str {
    INPUT_TYPES.iter().find(|(_, known)| *known == ty).map_or("", |(name, _)| name)
}

pub(crate) struct Output<'a> {
    pub(crate) span: Span,
    pub(crate) value: Slot<'a>,
    /// Its outline is unspecified if none is written.
    pub(crate) ty: Typing,
    pub(crate) values: Option<Spanned<Vec<String>>>,
    pub(crate) description: Option<String>,
    pub(crate) sensitive: bool,
    pub(crate) must: Option<Condition>,
}

pub(crate) struct Step<'a> {
    /// From its first key to its end.
    pub(crate) span: Span,
    pub(crate) id: Option<Text>,
    pub(crate) description: Option<String>,
    pub(crate) condition: Option<Slot<'a>>,
    pub(crate) vars: Slots<'a>,
    /// Set by `continue_on_error`, to the kinds that it lists. With none it tolerates every kind.
    pub(crate) tolerates: Option<Vec<Text>>,
    pub(crate) attempts: Attempts,
    pub(crate) undo: Option<Named<'a, Task<'a>>>,
    /// Where it says `async: true`.
    pub(crate) asynchronous: Option<Span>,
    /// Whether some part of it could not be read, so that its outputs are unknown.
    pub(crate) is_damaged: bool,
    /// The value of its kind key.
    pub(crate) work: Spanned<Work<'a>>,
}

/// How long a task may take, and how it is retried.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Attempts {
    pub(crate) timeout: Option<Duration>,
    pub(crate) total_timeout: Option<Duration>,
    pub(crate) retry: Option<pb::RetryPolicy>,
}

pub(crate) struct Fail<'a> {
    pub(crate) error: Text,
    pub(crate) message: Option<Slot<'a>>,
}

pub(crate) enum Work<'a> {
    Task(Task<'a>),
    Value(Slot<'a>),
    Fail(Fail<'a>),
    Switch(Switch<'a>),
    ForEach(ForEach<'a>),
    Loop(Box<Loop<'a>>),
    Parallel(Vec<Vec<Step<'a>>>),
    Call(Call<'a>),
    Sleep(Delay<'a>),
    WaitUntil(Slot<'a>),
    Gate(Box<Gate<'a>>),
    /// Its fault has been reported.
    Unreadable,
}

pub(crate) struct Task<'a> {
    pub(crate) name: &'a str,
    pub(crate) key: Span,
    pub(crate) inputs: Slots<'a>,
    /// Its `outputs` input, where that is a mapping which replaces the step's outputs.
    pub(crate) shape: Option<Slots<'a>>,
    /// Its `outputs` replaces the step's outputs, though the task itself knows nothing of that.
    pub(crate) is_shaped: bool,
}

/// The input by which a task shapes its outputs.
pub(crate) const SHAPING_INPUT: &str = "outputs";
/// The name by which that input reads the task's own outputs.
pub(crate) const RESPONSE: &str = "response";

pub(crate) struct Switch<'a> {
    pub(crate) value: Slot<'a>,
    pub(crate) cases: Vec<Case<'a>>,
    pub(crate) default: Option<Spanned<Vec<Step<'a>>>>,
}

pub(crate) struct Case<'a> {
    pub(crate) values: Vec<Slot<'a>>,
    pub(crate) steps: Vec<Step<'a>>,
}

pub(crate) struct ForEach<'a> {
    pub(crate) items: Slot<'a>,
    pub(crate) binding: Option<Text>,
    pub(crate) max_parallel: i32,
    pub(crate) steps: Vec<Step<'a>>,
}

pub(crate) struct Loop<'a> {
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) until: Slot<'a>,
    pub(crate) max_iterations: i32,
    pub(crate) binding: Option<Text>,
    pub(crate) init: Option<Slot<'a>>,
    pub(crate) update: Option<Slot<'a>>,
}

/// The `path` of the call that an `agent` becomes. No file can have it, since a callee's path is relative.
pub(crate) const AGENT_PATH: &str = "/agent";

pub(crate) struct Call<'a> {
    pub(crate) path: String,
    pub(crate) digest: String,
    pub(crate) callee: Rc<Unit>,
    pub(crate) arguments: Slots<'a>,
}

pub(crate) enum Delay<'a> {
    Fixed(Duration),
    Computed(Slot<'a>),
}

#[derive(Default)]
pub(crate) struct Gate<'a> {
    pub(crate) signal: String,
    pub(crate) timeout: Option<Delay<'a>>,
    pub(crate) prompt: Option<Slot<'a>>,
    pub(crate) outputs: Slots<'a>,
    pub(crate) payload: Vec<Named<'a, Input<'a>>>,
    /// Set for `wait_for_signals`, where 0 means the most.
    pub(crate) max_batch: Option<i32>,
    pub(crate) quorum: Option<Quorum<'a>>,
}

pub(crate) struct Quorum<'a> {
    pub(crate) approve: Spanned<u32>,
    pub(crate) distinct: Option<bool>,
    pub(crate) exclude: Vec<Slot<'a>>,
    pub(crate) veto: Option<Slot<'a>>,
}

impl Gate<'_> {
    /// How many different senders must approve.
    pub(crate) fn senders_needed(&self) -> Option<u32> {
        self.quorum.as_ref().filter(|quorum| quorum.distinct != Some(false)).map(|quorum| quorum.approve.value)
    }
}

pub(crate) struct Policy<'a> {
    pub(crate) span: Span,
    pub(crate) allow: Vec<Rule<'a>>,
    pub(crate) predicate: Option<Condition>,
    pub(crate) distinct_from_starter: bool,
}

pub(crate) struct Rule<'a> {
    pub(crate) subject: Option<Subject<'a>>,
    pub(crate) namespace: String,
    pub(crate) claims: Vec<Named<'a, String>>,
}

pub(crate) enum Subject<'a> {
    Fixed(String),
    Computed(Slot<'a>),
}

#[derive(Default)]
pub(crate) struct Triggers<'a> {
    pub(crate) webhooks: Vec<Webhook<'a>>,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) manual: Option<Spanned<pb::ManualTrigger>>,
}

pub(crate) struct Webhook<'a> {
    pub(crate) span: Span,
    pub(crate) name: Text,
    pub(crate) verify: Slots<'a>,
    pub(crate) idempotency_key: Slot<'a>,
    pub(crate) when: Option<Slot<'a>>,
    pub(crate) arguments: Option<Spanned<Slots<'a>>>,
    pub(crate) signal: Option<WebhookSignal<'a>>,
    pub(crate) respond_within: Option<Duration>,
}

pub(crate) struct WebhookSignal<'a> {
    pub(crate) name: Text,
    pub(crate) correlate: Slot<'a>,
    pub(crate) arguments: Slots<'a>,
}

pub(crate) struct Schedule {
    /// The first of `cron`, `every` and `calendars`, or else the schedule itself.
    pub(crate) cadence: Span,
    pub(crate) cron: Vec<Text>,
    pub(crate) every: Option<Duration>,
    pub(crate) jitter: Option<Duration>,
    pub(crate) calendars: Vec<Calendar>,
    pub(crate) time_zone: Option<Text>,
    pub(crate) overlap: Option<pb::schedule_trigger::Overlap>,
    pub(crate) start_at: Option<Spanned<Timestamp>>,
    pub(crate) end_at: Option<Spanned<Timestamp>>,
    pub(crate) catchup_window: Option<Spanned<Duration>>,
    pub(crate) pause_on_failure: bool,
}

pub(crate) const CALENDAR_FIELDS: [&str; 7] =
    ["second", "minute", "hour", "day_of_month", "month", "year", "day_of_week"];

pub(crate) struct Calendar {
    pub(crate) span: Span,
    /// The ranges of each of [`CALENDAR_FIELDS`].
    pub(crate) ranges: [Vec<Range>; CALENDAR_FIELDS.len()],
    pub(crate) comment: String,
}

pub(crate) struct Range {
    pub(crate) span: Span,
    pub(crate) start: i32,
    pub(crate) end: i32,
    pub(crate) step: Option<i32>,
}

impl<'a> Step<'a> {
    /// Its id, or nothing if it lacks one.
    pub(crate) fn id(&self) -> &str {
        self.id.as_ref().map_or("", |id| &id.value)
    }

    /// The lists of steps directly inside it.
    pub(crate) fn bodies(&self) -> Vec<&[Step<'a>]> {
        match &self.work.value {
            Work::Switch(switch) => {
                let cases = switch.cases.iter().map(|case| &case.steps[..]);
                cases.chain(switch.default.as_ref().map(|default| &default.value[..])).collect()
            }
            Work::ForEach(each) => vec![&each.steps],
            Work::Loop(repeat) => vec![&repeat.steps],
            Work::Parallel(branches) => branches.iter().map(Vec::as_slice).collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn call(&self) -> Option<&Call<'a>> {
        match &self.work.value {
            Work::Call(call) => Some(call),
            _ => None,
        }
    }
}

/// `steps` and all the steps inside them, each parent before its children.
pub(crate) fn descendants<'s, 'a>(steps: &'s [Step<'a>]) -> impl Iterator<Item = &'s Step<'a>> {
    let mut pending: Vec<_> = steps.iter().rev().collect();
    std::iter::from_fn(move || {
        let step = pending.pop()?;
        pending.extend(step.bodies().into_iter().flatten().rev());
        Some(step)
    })
}
