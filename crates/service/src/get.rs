//! Get and GetTimeline: what a caller may see of one run.

use std::sync::Arc;

use flowstate_api::{Code, Status, pb, time, value};
use flowstate_engine::{Disclosure, Redactor, Run, Unloadable};

use crate::durable::{Durable, invalid};
use crate::effort::{MAX_BRIEF_BYTES, announce_long_work};
use flowstate_backend::{RunRef, StoredRun, TimelinePage, Until};

/// How many log records Get gives.
const LATEST_LOGS: usize = 200;

impl Durable {
    pub(crate) async fn get(&self, request: pb::GetRequest) -> Result<pb::GetResponse, Status> {
        let named = self.run_ref(&request.workflow_id, request.run_id.as_deref().unwrap_or_default());
        let until = if request.wait_for_end { Until::Ended } else { Until::EndedOrGated };
        let awaited = match request.wait.as_option().and_then(time::from_duration) {
            Some(limit) => self.backend.wait(&named, until, limit).await?,
            None => None,
        };
        let StoredRun { summary, run, notice } = match awaited {
            Some(stored) => stored,
            None => self.backend.read(&named).await?,
        };
        let is_long_to_show = |run: &Run| run.size() > MAX_BRIEF_BYTES as u64 || run.is_sensitive();
        if !request.include.is_empty() || run.as_ref().is_some_and(is_long_to_show) {
            announce_long_work().await;
        }
        let disclosure = disclosure(request.reveal_sensitive);
        let shown = Unloadable::catch(|| run.as_ref().map(|run| run.response_with_steps(disclosure, &request.steps)));
        let shown = shown.map_err(|cause| named.unreadable(&cause))?.unwrap_or_default();
        let mut response = pb::GetResponse {
            workflow_id: summary.workflow_id,
            run_id: summary.run_id,
            status: summary.status,
            start_time: summary.start_time,
            close_time: summary.close_time,
            starter: summary.starter,
            redacted_by_declaration: disclosure == Disclosure::Redacted,
            notice,
            ..shown
        };
        if let Some(progress) = response.progress.as_option_mut() {
            progress.pending_waits.retain_mut(|gate| {
                // The summary also counts the votes that no executor has applied yet.
                let open = summary.pending_waits.iter().find(|open| open.address == gate.address);
                open.inspect(|open| gate.approvals = gate.approvals.max(open.approvals)).is_some()
            });
        }
        if summary.pending_permissions.is_empty() {
            // They were decided, and the run's executor has yet to hear of it.
            response.pending_permissions.clear();
        }

        // If the run's state cannot be read, include nothing more, since we cannot tell which values are sensitive.
        if let Some(run) = &run {
            show_unread_signals(&mut response, run, disclosure);
            let named = RunRef { run_id: Some(response.run_id.clone()), ..named };
            self.include(&mut response, &request.include, &named, run, disclosure).await?;
        }
        Ok(response)
    }

    async fn include(
        &self,
        response: &mut pb::GetResponse,
        parts: &[String],
        named: &RunRef,
        run: &Run,
        disclosure: Disclosure,
    ) -> Result<(), Status> {
        let wanted = |part: &str| parts.iter().any(|wanted| wanted == part);
        if wanted("logs") {
            response.logs = self.backend.logs(named, LATEST_LOGS).await?;
        } else if parts.is_empty() {
            return Ok(());
        }
        let redactor = self.latest_redactor(named, run, disclosure).await?;
        for record in &mut response.logs {
            redactor.log(&mut record.message, &mut record.fields);
        }
        if wanted("inputs") {
            response.inputs = Unloadable::catch(|| value::named(&redactor.fields(run.inputs())))
                .map_err(|cause| named.unreadable(&cause))?;
        }
        if wanted("source") {
            response.source = redactor.text(&self.backend.source(named).await?);
        }
        Ok(())
    }

    /// A redactor for the run's latest state. Since `run` was read, a callee may have been given a sensitive input that
    /// the logs or the timeline now show.
    async fn latest_redactor(
        &self,
        named: &RunRef,
        run: &Run,
        disclosure: Disclosure,
    ) -> Result<Arc<Redactor>, Status> {
        if disclosure == Disclosure::Revealed || !run.is_sensitive() {
            return Ok(Arc::default());
        }
        readable(self.backend.read(named).await?).map(|run| run.redactor().clone())
    }

    pub(crate) async fn get_timeline(
        &self,
        request: pb::GetTimelineRequest,
    ) -> Result<pb::GetTimelineResponse, Status> {
        if request.after_event_id > 0 && request.run_id.is_empty() {
            return Err(invalid("`after_event_id` needs the `run_id` of the answer that it came from"));
        }
        let named = self.run_ref(&request.workflow_id, &request.run_id);
        let stored = self.backend.read(&named).await?;
        let run_id = stored.summary.run_id.clone();
        let named = RunRef { run_id: Some(run_id.clone()), ..named };
        let run = readable(stored)?;
        let page = self.backend.timeline(&named, TimelinePage::new(&request)).await?;
        let previous_run_id = page.resumed_run_id.clone();
        let disclosure = disclosure(request.reveal_sensitive);
        let (entries, truncated) = page.shown(&*self.latest_redactor(&named, &run, disclosure).await?);
        let sensitive_disclosure = match disclosure {
            _ if !run.is_sensitive() => pb::SensitiveDisclosure::SENSITIVE_DISCLOSURE_NONE_DECLARED,
            Disclosure::Redacted => pb::SensitiveDisclosure::SENSITIVE_DISCLOSURE_WITHHELD,
            Disclosure::Revealed => pb::SensitiveDisclosure::SENSITIVE_DISCLOSURE_REVEALED,
        };
        Ok(pb::GetTimelineResponse {
            entries,
            truncated,
            run_id,
            previous_run_id,
            first_run_id: run.origin().run_id.clone(),
            sensitive_disclosure: sensitive_disclosure.into(),
            ..Default::default()
        })
    }
}

fn disclosure(reveal: bool) -> Disclosure {
    if reveal { Disclosure::Revealed } else { Disclosure::Redacted }
}

fn readable(StoredRun { run, notice, .. }: StoredRun) -> Result<Run, Status> {
    run.ok_or_else(|| Status::new(Code::FailedPrecondition, notice))
}

fn show_unread_signals(response: &mut pb::GetResponse, run: &Run, disclosure: Disclosure) {
    let shown = |payload: &flowstate_cel::Map| match disclosure {
        Disclosure::Revealed => payload.clone(),
        Disclosure::Redacted => run.redactor().fields(payload),
    };
    let unread = run.unread_signals().map(|delivery| pb::UnreadSignal {
        name: delivery.name.clone(),
        payload: pb::node::Outputs { named_values: flowstate_api::value::named(&shown(&delivery.payload)) }.into(),
        sender: delivery.sender.identity.principal(),
        accepted_at: delivery.sender.accepted_at.map(time::timestamp).into(),
    });
    response.unread_signals = unread.collect();
    if let [first, ..] = &response.unread_signals[..] {
        let count = response.unread_signals.len();
        let gap = if response.notice.is_empty() { "" } else { "; " };
        let verb = if run.has_ended() { "ended" } else { "went on" };
        response.notice += &format!(
            "{gap}the run {verb} without reading {count} signal(s) that it had accepted, such as {:?}; they are in `unreadSignals`",
            first.name
        );
    }
}
