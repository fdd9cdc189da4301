//! Follows a durable run to its end, for `flow run`, `flow resume` and `flow watch`.

mod requests;

use std::collections::{HashSet, VecDeque};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use flowstate_api::pb::run_response::Status;
use flowstate_api::{Code, WorkflowService, pb, time};
use flowstate_runtime::ExecutorMode;
use tokio_util::sync::CancellationToken;

use self::requests::Requests;
use crate::deployment::{Deployment, Purpose};
use crate::failure::{Failure, Outcome};
use crate::flags::{Following, Format, View};
use crate::profile::Profile;
use crate::terminal::{self, LiveLine};

/// The longest `wait` that Get takes.
const MAX_WAIT: Duration = Duration::from_secs(50);
/// The longest `wait` while a gate is open. Get then returns early only when the run ends, so we poll to see new gates.
const MAX_GATED_WAIT: Duration = Duration::from_secs(1);
/// How many log records to remember. It is more than one Get returns, so a record that two Gets return is shown once.
const REMEMBERED_LOGS: usize = 1000;
/// How long a server may be away, as it is while it restarts, and how often it is asked meanwhile.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Follower<'a> {
    following: &'a Following,
    format: Format,
    view: &'a View,
    /// Every record of the tasks that run here. Get gives the latest of those that ran anywhere.
    own_logs: mpsc::Receiver<pb::LogRecord>,
    shown_logs: VecDeque<(pb::Timestamp, String)>,
    shown_gates: HashSet<String>,
    last: pb::GetResponse,
    line: LiveLine,
}

impl<'a> Follower<'a> {
    /// A follower, and the purpose under which it executes the run that it follows.
    pub(crate) fn new(following: &'a Following, format: Format, view: &'a View, profile: Profile) -> (Self, Purpose) {
        let (sink, own_logs) = mpsc::channel();
        let purpose =
            Purpose::with(profile, ExecutorMode::One).revealing(view.reveal.is_on()).on_log(move |_, record| {
                drop(sink.send(record));
                None
            });
        let shown_logs = VecDeque::new();
        let shown_gates = HashSet::new();
        let last = Default::default();
        let line = LiveLine::new(following.plain);
        (Self { following, format, view, own_logs, shown_logs, shown_gates, last, line }, purpose)
    }

    /// Shows the run until it ends, and fails unless it completed. Leaving early does not stop it.
    pub(crate) async fn follow(
        &mut self,
        deployment: &Deployment<'_>,
        mut request: pb::GetRequest,
        leave: &CancellationToken,
    ) -> Outcome {
        request.include = vec!["logs".into()];
        request.reveal_sensitive = self.view.reveal.is_on();
        let mut requests = Requests::default();
        loop {
            let answer = tokio::select! {
                answer = leave.run_until_cancelled(self.get(deployment, &request)) => answer,
                (asked, reply) = requests.reply() => {
                    requests::carry_out(deployment, &request.workflow_id, &asked, &reply).await;
                    continue;
                }
            };
            self.line.clear();
            let Some(mut run) = answer.transpose()? else {
                let again = deployment.watch_command(&request.workflow_id);
                terminal::note(&format!("the run is kept; to go on with it: {again}"));
                return Err(Failure::Shown);
            };
            self.show_logs(std::mem::take(&mut run.logs));
            if run.notice != self.last.notice && !run.notice.is_empty() {
                terminal::note(&run.notice);
            }
            if run.status != Status::STATUS_RUNNING {
                return terminal::show_run(&run.workflow_id, &run, self.format, self.view);
            }
            if let Some(error) = run.held.as_option() {
                if self.format != Format::Text {
                    self.format.print(&self.view.document(&run))?;
                }
                return Err(Failure::new(format!("run {} is held: {}", run.workflow_id, error.message)));
            }
            request.run_id = Some(run.run_id.clone());
            request.wait_for_end = !run.progress.pending_waits.is_empty() || !run.pending_permissions.is_empty();
            let longest = if request.wait_for_end { MAX_GATED_WAIT } else { MAX_WAIT };
            request.wait = time::duration(self.following.interval.min(longest)).into();
            requests.update(&run, deployment);
            self.show_changes(run, deployment, requests.is_asking())?;
        }
    }

    /// Calls Get. If a server that has answered before is unreachable, it retries for up to `PATIENCE`.
    async fn get(&mut self, deployment: &Deployment<'_>, request: &pb::GetRequest) -> Outcome<pb::GetResponse> {
        let is_patient = deployment.address().is_some() && !self.last.workflow_id.is_empty();
        let is_passing = |code| matches!(code, Code::Unavailable | Code::DeadlineExceeded | Code::ResourceExhausted);
        let mut away_since = None;
        loop {
            let failure = match deployment.service.get(request.clone()).await {
                Err(failure) if is_patient && is_passing(failure.code) => failure.message,
                answer => return Ok(answer?),
            };
            let since = away_since.get_or_insert_with(|| {
                self.line.clear();
                terminal::note(&format!("asking again for up to {}s: {failure}", PATIENCE.as_secs()));
                Instant::now()
            });
            if since.elapsed() >= PATIENCE {
                let again = deployment.watch_command(&request.workflow_id);
                return Err(Failure::new(format!("the server has stayed away; to go on following the run: {again}")));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    fn show_logs(&mut self, latest: Vec<pb::LogRecord>) {
        let mut records: Vec<_> = self.own_logs.try_iter().chain(latest).collect();
        records.sort_by_key(|record| (record.time.seconds, record.time.nanos));
        for record in records {
            let key = (pb::Timestamp::clone(&record.time), record.address.clone());
            if !self.shown_logs.contains(&key) {
                terminal::tell(terminal::log_line(&record.level, &record.message, &record.fields));
                self.shown_logs.push_back(key);
                self.shown_logs.drain(..self.shown_logs.len().saturating_sub(REMEMBERED_LOGS));
            }
        }
    }

    fn show_changes(&mut self, run: pb::GetResponse, deployment: &Deployment<'_>, is_asking: bool) -> Outcome {
        let gates = &run.progress.pending_waits;
        for gate in gates.iter().filter(|gate| !self.shown_gates.contains(&gate.address)) {
            terminal::tell(deployment.gate_lines(&run.workflow_id, gate));
        }
        self.shown_gates = gates.iter().map(|gate| gate.address.clone()).collect();
        if self.format == Format::Jsonl && run != self.last {
            self.format.print(&self.view.document(&run))?;
        }
        if !is_asking {
            self.line.show(terminal::position(&run), &run.start_time);
        }
        self.last = run;
        Ok(())
    }
}
