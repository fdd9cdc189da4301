//! The callers: each sends one request to a process, and shows the oracle what it was told.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use flowstate_api::{Code, Status, WorkflowService, pb, time, value};
use flowstate_backend::Definition;
use flowstate_cel::Map;
use flowstate_testkit::{Generated, SIGNAL};

use super::oracle::{Oracle, RunIndex, inputs_of};
use super::process::Process;
use super::scenario::define;
use super::world::{INJECTED, SharedWorld};
use super::{Verdict, ensure};

/// An empty workflow with the same name as the scenario's. Each process runs the scenario's workflow in its place,
/// which saves checking that at every start.
static NAMESAKE: LazyLock<Arc<Definition>> = LazyLock::new(|| {
    let source = "{edition: v2026.3, name: generated, steps: [{id: nothing, value: 0}]}".into();
    define(Generated { source, files: Vec::new() })
});

pub(super) struct Client<'a> {
    pub(super) world: &'a SharedWorld,
    pub(super) process: &'a Process,
    pub(super) run: RunIndex,
}

impl Client<'_> {
    /// It has a request id, so it may be sent any number of times.
    pub(super) fn start(&self) {
        let run = self.run;
        let service = self.process.service.clone();
        let request = pb::RunRequest {
            workflow: NAMESAKE.workflow.clone().into(),
            inputs: value::named(&inputs_of(run)),
            request_id: Some(format!("request-{run}")),
            reason: run.to_string(),
            ..Default::default()
        };
        self.send("start", async move { service.run(request).await }, move |oracle, answer| {
            let started = answer.map_err(|status| format!("a start was refused: {}", status.message))?;
            oracle.start_acknowledged(run, started)
        });
    }

    pub(super) fn signal(&self, workflow_id: String) {
        let run = self.run;
        let service = self.process.service.clone();
        let mut world = self.world.lock();
        let gates = world.oracle.run(run).gates();
        let gate = world.rng.choice(gates).filter(|_| world.rng.bool());
        let number = world.oracle.run(run).inbox.send_signal(gate.clone());
        drop(world);
        let request = pb::SignalRequest {
            workflow_id,
            name: SIGNAL.into(),
            payload: pb::node::Outputs {
                named_values: value::named(&Map::from_iter([("n", number.into()), ("approved", true.into())])),
            }
            .into(),
            gate: gate.map(|gate| gate.to_string()).unwrap_or_default(),
            ..Default::default()
        };
        self.send("signal", async move { service.signal(request).await }, move |oracle, answer| {
            oracle.signal_answered(run, number, answer.is_ok())
        });
    }

    pub(super) fn cancel(&self, workflow_id: String) {
        let run = self.run;
        let service = self.process.service.clone();
        self.world.lock().oracle.run(run).inbox.was_asked_to_cancel = true;
        let request = pb::CancelRequest { workflow_id, ..Default::default() };
        self.send("cancel", async move { service.cancel(request).await }, move |oracle, answer| {
            oracle.cancel_answered(run, answer.is_ok())
        });
    }

    pub(super) fn terminate(&self, workflow_id: String) {
        let run = self.run;
        let service = self.process.service.clone();
        self.world.lock().oracle.run(run).inbox.was_asked_to_terminate = true;
        let request = pb::TerminateRequest { workflow_id, ..Default::default() };
        self.send("terminate", async move { service.terminate(request).await }, move |oracle, _| {
            ensure!(oracle.run(run).has_ended(), "run {run} was said to be over, and is not over on disk");
            Ok(())
        });
    }

    /// Reads the run, or with `at_end`, waits for as long as it takes to end.
    pub(super) fn get(&self, workflow_id: String, at_end: bool) {
        let run = self.run;
        let service = self.process.service.clone();
        let wait = at_end.then(|| time::duration(Duration::from_secs(50))).into();
        let request = pb::GetRequest { workflow_id, wait, wait_for_end: at_end, ..Default::default() };
        let asked_at = self.world.lock().oracle.run(run).head;
        self.send("get", async move { service.get(request).await }, move |oracle, answer| {
            let told = answer.map_err(|status| format!("run {run} could not be read: {}", status.message))?;
            let model = oracle.run(run);
            if at_end || model.head == asked_at { model.check_response(&told, at_end) } else { Ok(()) }
        });
    }

    /// `hear` gets an answer or a refusal. A failed commit promises nothing, and any other error is a breach.
    fn send<T>(
        &self,
        what: &'static str,
        reply: impl Future<Output = Result<T, Status>> + Send + 'static,
        hear: impl FnOnce(&mut Oracle, Result<T, Status>) -> Verdict + Send + 'static,
    ) {
        let world = self.world.clone();
        let process = self.process.id;
        let run = self.run;
        world.lock().oracle.asked(process, format_args!("{what} run {run}"));
        self.process.serve(Box::pin(async move {
            let answer = reply.await;
            world.lock().judge(|oracle| {
                let code = answer.as_ref().err().map(|status| status.code);
                oracle.answered(process, format_args!("{what} run {run}: {code:?}"));
                match answer {
                    Err(status) if status.message.contains(INJECTED) => Ok(()),
                    Err(status) if status.code != Code::FailedPrecondition => Err(format!("{what}: {status:?}")),
                    answer => hear(oracle, answer),
                }
            });
        }));
    }
}
