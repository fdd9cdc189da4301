//! Runs of ten `log` tasks through the service, each result on disk before the next task starts.

use std::sync::Arc;

use divan::Bencher;
use divan::counter::ItemsCount;
use flowstate_api::pb::run_response::Status;
use flowstate_api::{STACK_BYTES, WorkflowService, pb};
use flowstate_engine::Identity;
use flowstate_service::{Caller, Service};
use flowstate_sqlite::{Config, Duty, Settings, Store};
use flowstate_tasks::{EgressPolicy, Tasks};
use tokio::task::JoinSet;

fn main() {
    divan::main();
}

/// From the first request, with `source` and `wait`, to the last result.
#[divan::bench(args = [1, 64])]
fn runs_at_once(bencher: Bencher<'_, '_>, count: usize) {
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.expect("a runtime starts");
    let _inside = runtime.enter();
    // Not the system's temporary folder, which may be memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder can be made");
    let tasks = Tasks::new(EgressPolicy::deny_all());
    let service = Service::new(tasks.catalog().clone());
    let settings = Settings { digest: "bench".into(), worker_command: String::new() };
    let config =
        Config { path: folder.path().join("bench.db"), tasks, settings, duty: Duty::All, report: Arc::new(drop) };
    let store = Arc::new(Store::open(config).expect("the store opens"));
    let service = service.durable(store, Caller { identity: Identity::local(), local: true });

    let steps = String::from_iter((0..10).map(|index| format!("- {{id: s{index}, log: {{message: step}}}}\n")));
    let request = pb::RunRequest {
        source: format!("edition: v2026.3\nname: bench\nsteps:\n{steps}"),
        wait: pb::Duration { seconds: 50, ..Default::default() }.into(),
        ..Default::default()
    };
    bencher.counter(ItemsCount::new(count)).bench_local(|| {
        let calls = (0..count).map(|_| (service.clone(), request.clone()));
        let runs = JoinSet::from_iter(calls.map(|(service, request)| async move { service.run(request).await }));
        for run in runtime.block_on(runs.join_all()) {
            assert_eq!(run.expect("the run starts").status, Status::STATUS_COMPLETED);
        }
    });
}
