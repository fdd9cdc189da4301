//! The task of generated workflows. Each attempt is told to the world, which decides when and how it ends.

use std::sync::LazyLock;

use flowstate_cel::Map;
use flowstate_engine::{Address, Catalog, TaskError, TaskRequest, TaskSchema};
use flowstate_tasks::{Attempt, EgressPolicy, Task, Tasks};
use flowstate_testkit::TASK;

use super::world::{ProcessId, SharedWorld};

static BUILT_IN: LazyLock<Tasks> = LazyLock::new(|| Tasks::new(EgressPolicy::deny_all()));

pub(super) type Outcome = Result<Map, TaskError>;

struct Work {
    world: SharedWorld,
    process: ProcessId,
}

pub(super) fn catalog() -> Catalog {
    BUILT_IN.catalog().clone().with(TaskSchema::unchecked(TASK))
}

pub(super) fn tasks(world: SharedWorld, process: ProcessId) -> Tasks {
    BUILT_IN.clone().with(Work { world, process })
}

/// A third of all tasks are not safe to repeat.
pub(super) fn is_repeatable(address: &Address) -> bool {
    !address.as_str().bytes().map(u32::from).sum::<u32>().is_multiple_of(3)
}

impl Task for Work {
    fn schema(&self) -> TaskSchema {
        TaskSchema::unchecked(TASK)
    }

    fn is_repeatable(&self, request: &TaskRequest) -> bool {
        is_repeatable(&request.address)
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Outcome {
        let outcome = self.world.lock().begin_attempt(self.process, &attempt.context().run_id, attempt.request());
        match outcome.await {
            Ok(outcome) => outcome,
            Err(_play_is_over) => std::future::pending().await,
        }
    }
}
