//! The task policy: who may use which task.

use flowstate_cel::{Map, Type};
use flowstate_engine::{ErrorKind, Identity, TaskError};
use flowstate_yaml::{Options, Problems};

use crate::rules::{self, Rules};

/// Rules over a task's name and a run's identity. They do not see the inputs. The default permits every task.
#[derive(Clone, Debug, Default)]
pub struct TaskPolicy(Rules);

impl TaskPolicy {
    /// Reads a policy file: YAML with `allow` and `deny` at the top.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        flowstate_yaml::read(bytes, Options { aliases: true }, |reader, root| {
            let Some(keys) = reader.mapping(root, "the task policy", &rules::KEYS) else { return Self::default() };
            if keys.get("allow").is_none() && keys.present("deny").is_none_or(|rules| rules.as_list() == Some(&[])) {
                reader.error(root.span, "the task policy has no rule; add one under `allow` or `deny`");
            }
            Self(Rules::read(reader, keys, |_| rules::checker().declare("task", Type::String)))
        })
    }

    pub(crate) fn judge(&self, task: &str, identity: &Identity) -> Result<(), TaskError> {
        if self.0.is_empty() {
            return Ok(());
        }
        self.0.judge(&Map::from_iter([("task", task.into()), ("identity", identity.to_value())])).map_err(|why| {
            let cause = format!(
                "task {task:?} refused by the deployment's task-shape policy ({why}); the operator decides this in \
                 the task policy"
            );
            TaskError::new(ErrorKind::PolicyDenied, cause)
        })
    }
}
