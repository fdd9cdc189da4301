//! `flow state`.

use clap::{Args, Subcommand};
use flowstate_cel::Value;
use flowstate_cel::json::{self, Numbers};
use flowstate_runtime::{Role, StateKey, StateScope};
use flowstate_tasks::state::MAX_VALUE_BYTES;
use serde_json::json;

use crate::deployment::{Embedded, Purpose, insist_on_store};
use crate::failure::{Failure, Outcome};
use crate::flags::{Format, Given, Output, StoreFlags};
use crate::terminal::{self, Safe, table};

const MAX_LISTED: usize = 1000;
/// A listing in text cuts a value to this many characters.
const MAX_SHOWN_CHARS: usize = 80;

/// Show and edit what the `state` steps of workflows remember
///
/// Each workflow name has keys of its own under each profile.
#[derive(Args)]
#[command(after_help = r#"Examples:
  flow state list
  flow state get triage last_issue
  flow state set triage last_issue 1200"#)]
pub(crate) struct State {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List keys with their versions and values
    List {
        /// Only those of this workflow
        workflow: Option<String>,

        #[command(flatten)]
        output: Output,

        #[command(flatten)]
        store: Given<StoreFlags>,
    },
    /// Print a key's value as JSON
    Get(Which),
    /// Give a key a value
    Set {
        #[command(flatten)]
        which: Which,

        /// JSON, such as 12 or '"text"'
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Remove a key
    Delete(Which),
}

#[derive(Args)]
struct Which {
    /// The workflow's name
    workflow: String,

    /// The key
    key: String,

    /// The profile of its runs [default: the one that has keys or saved it, else terminal]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,

    #[command(flatten)]
    store: Given<StoreFlags>,
}

impl State {
    pub(crate) fn run(self) -> Outcome {
        match self.action {
            Action::List { workflow, output, store } => {
                let list = async |it: &Embedded| Ok(it.store.list_state(it.tenant(), workflow, MAX_LISTED + 1).await?);
                show(with_store(&store, list)?, output.format)
            }
            Action::Get(which) => which.with(async |embedded, scope| {
                let entry = embedded.store.get_state(scope.clone(), which.key.clone()).await?;
                Format::Json.print(&plain(&entry.value.ok_or_else(|| which.missing(&scope))?))
            }),
            Action::Set { which, value } => {
                let value = json::parse(value.as_bytes(), Numbers::AsWritten).map_err(|fault| {
                    Failure::new(format!("the value is not JSON ({fault}); for text, write '\"text\"'"))
                })?;
                if value.measure().bytes > MAX_VALUE_BYTES {
                    return Err(Failure::new(format!("a value may have {MAX_VALUE_BYTES} bytes")));
                }
                which.with(async |embedded, scope| {
                    embedded.store.set_state(scope.clone(), which.key.clone(), Some(value)).await?;
                    terminal::answer(Safe(&format!("set {}", which.named(&scope))))
                })
            }
            Action::Delete(which) => which.with(async |embedded, scope| {
                embedded
                    .store
                    .set_state(scope.clone(), which.key.clone(), None)
                    .await?
                    .value
                    .ok_or_else(|| which.missing(&scope))?;
                terminal::answer(Safe(&format!("deleted {}", which.named(&scope))))
            }),
        }
    }
}

impl Which {
    fn with(&self, work: impl AsyncFnOnce(&Embedded, StateScope) -> Outcome) -> Outcome {
        with_store(&self.store, async |embedded| {
            let workflow = self.workflow.clone();
            let profile =
                match (&self.profile, &embedded.store.state_profiles(embedded.tenant(), workflow.clone()).await?[..]) {
                    (Some(profile), _) | (None, [profile]) => profile.clone(),
                    (None, []) => Role::Terminal.default_profile().to_string(),
                    (None, many) => {
                        return Err(Failure::new(format!(
                            "{workflow} has keys under {}; choose with --profile",
                            many.join(" and ")
                        )));
                    }
                };
            work(embedded, StateScope { tenant: embedded.tenant(), workflow, profile }).await
        })
    }

    fn named(&self, scope: &StateScope) -> String {
        format!("{:?} of {} under the profile {}", self.key, scope.workflow, scope.profile)
    }

    fn missing(&self, scope: &StateScope) -> Failure {
        Failure::new(format!("there is no key {}; see `flow state list`", self.named(scope)))
    }
}

fn with_store<T>(store: &Given<StoreFlags>, work: impl AsyncFnOnce(&Embedded) -> Outcome<T>) -> Outcome<T> {
    insist_on_store("state", store)?;
    Embedded::with(store, Purpose::client()?, work)
}

fn plain(value: &Value) -> serde_json::Value {
    json::to_json(value).unwrap_or_else(|| value.to_string().into())
}

fn show(mut keys: Vec<StateKey>, format: Format) -> Outcome {
    if keys.len() > MAX_LISTED {
        keys.truncate(MAX_LISTED);
        terminal::note(&format!("these are the first {MAX_LISTED} keys; name a workflow, or use `flow state get`"));
    }
    let value = |key: &StateKey| key.entry.value.as_ref().map(plain).unwrap_or_default();
    let document = |it: &StateKey| json!({"workflow": it.scope.workflow, "profile": it.scope.profile, "key": it.key, "version": it.entry.version(), "value": value(it)});
    match format {
        Format::Json => format.print(&Vec::from_iter(keys.iter().map(document))),
        Format::Jsonl => keys.iter().try_for_each(|key| format.print(&document(key))),
        Format::Text if keys.is_empty() => Ok(()),
        Format::Text => {
            let rows = keys.iter().map(|it| {
                let mut text = value(it).to_string();
                if let Some((end, _)) = text.char_indices().nth(MAX_SHOWN_CHARS) {
                    text.replace_range(end.., "...");
                }
                [
                    it.scope.workflow.clone(),
                    it.scope.profile.clone(),
                    it.key.clone(),
                    it.entry.version().to_string(),
                    text,
                ]
            });
            let heading = ["WORKFLOW", "PROFILE", "KEY", "VERSION", "VALUE"].map(String::from);
            terminal::answer(table("", &Vec::from_iter([heading].into_iter().chain(rows))))
        }
    }
}
