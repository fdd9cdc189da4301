//! A task whose inputs say what it does, and that remembers its calls.

use std::sync::{Arc, Mutex};

use flowstate_cel::{Map, Value};
use flowstate_engine::{Input, TaskError, TaskRequest, TaskSchema};
use flowstate_tasks::{Attempt, EgressPolicy, Task, Tasks, TenantLimits};
use tokio::sync::watch;

/// The one tenant that has a limit: two open runs.
pub(crate) const LIMITED_TENANT: &str = "small";

/// The task `work`. It gives back its `key`. With `fail: KIND` it fails instead, on every attempt or only on the
/// first `failures`. With `hold: true` it first waits for [`release`](Self::release). `once: true` makes it
/// unsafe to repeat. `pad: N` adds N bytes to its result.
#[derive(Clone, Default)]
pub struct Work {
    calls: Arc<Mutex<Vec<String>>>,
    released: watch::Sender<bool>,
}

impl Work {
    /// The built-in tasks, with no egress, and this one.
    pub fn tasks(&self) -> Tasks {
        let limits = format!("tenants: {{{LIMITED_TENANT}: {{open_runs: 2}}}}");
        let limits = flowstate_yaml::read(limits.as_bytes(), Default::default(), TenantLimits::read).unwrap();
        Tasks::new(EgressPolicy::deny_all()).with(self.clone()).with_tenant_limits(limits)
    }

    /// The key of each attempt so far.
    pub fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }

    pub fn release(&self) {
        self.released.send_replace(true);
    }
}

impl Task for Work {
    fn schema(&self) -> TaskSchema {
        TaskSchema::unchecked("work")
    }

    fn is_repeatable(&self, request: &TaskRequest) -> bool {
        request.inputs.get("once") != Some(&Input::Value(true.into()))
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        let key = attempt.value("key").map(|key| key.to_text().unwrap()).unwrap_or_default();
        self.calls.lock().unwrap().push(key.clone());
        if attempt.value("hold").is_some() {
            self.released.subscribe().wait_for(|&released| released).await.unwrap();
        }
        let failures = attempt.value("failures").and_then(Value::as_int).unwrap_or(i64::MAX);
        match attempt.value("fail").and_then(Value::as_str) {
            Some(kind) if i64::from(attempt.request().attempt) <= failures => {
                Err(TaskError::new(kind.into(), format!("no {key}")))
            }
            _ => {
                let pad = attempt
                    .value("pad")
                    .and_then(Value::as_int)
                    .map(|bytes| ("pad", "x".repeat(bytes as usize).into()));
                Ok([("key", key.into())].into_iter().chain(pad).collect())
            }
        }
    }
}
