//! The embedded store, through the service. Each `Store` stands for a process.
#![allow(clippy::unwrap_used)]

mod approvals;
mod deployment;
mod effort;
mod faults;
mod fixtures;
mod growth;
mod large;
mod late_signals;
mod machine;
mod processes;
mod recovery;
mod stored_schedules;
mod turns;
mod upgrade;
mod upkeep;

mod contract {
    use std::sync::Arc;

    use flowstate_backend::Backend;
    use flowstate_sqlite::{Config, Store};
    use flowstate_tasks::Tasks;

    use crate::machine::Machine;

    async fn fresh(tasks: Tasks) -> (Arc<dyn Backend>, Machine) {
        let machine = Machine::new();
        (Arc::new(Store::open(Config::new(machine.path(), "usual", tasks)).unwrap()), machine)
    }

    flowstate_contract::backend_contract!(fresh);
}
