//! Keeping a run's requests in step with the run, and deciding them.

use std::collections::BTreeSet;

use flowstate_backend::{AuditLine, Milestone, RunRef, Topic, notification};
use flowstate_engine::{Event, Need, NeedKind, Run};

use super::Batch;
use crate::error::Result;
use crate::loaded::Moved;
use crate::tables::inbox::Posted;
use crate::tables::runs::{self, Header};
use crate::tables::{RunKey, requests};

impl Batch<'_> {
    /// Writes down the requests that `moved` opened and closed, and says whether any are open.
    pub(super) fn update_requests(&mut self, header: &Header, run: &Run, moved: &Moved) -> Result<bool> {
        let mut has_requests = header.state.has_requests;
        let mut may_have_closed = run.is_stopping();
        for applied in &moved.applied {
            match &applied.event {
                Event::TaskFinished { address, result, .. } => match run.request_at(address) {
                    Some(request) => {
                        has_requests = true;
                        let shown = request.shown(run.redactor());
                        if requests::open(self.db, header.key, request.need, &shown)? {
                            self.notify(Topic::PermissionRequested, notification::of_request(run, shown))?;
                            self.report_milestone(run, Milestone::of_request(run, &applied.event));
                        }
                    }
                    None => may_have_closed |= result.is_err(),
                },
                _ => may_have_closed = true,
            }
        }
        // This visits every task of the run, so it is left out where no request can have closed.
        if has_requests && may_have_closed {
            let open = BTreeSet::from_iter(run.requests().map(|request| request.need));
            for need in requests::of(self.db, header.key)?.iter().filter(|need| !open.contains(need)) {
                requests::close(self.db, header.key, need)?;
            }
            has_requests = !open.is_empty();
        }
        Ok(has_requests)
    }

    /// Decides `only` for one run, or else all that it waits for. Only a host can be granted to one run.
    ///
    /// Gives what was decided, and what the run still waits for.
    pub(crate) fn decide(
        &mut self,
        named: &RunRef,
        only: Option<Vec<Need>>,
        is_granted: bool,
    ) -> Result<[Vec<Need>; 2]> {
        let header = self.open_run(named)?;
        let key = header.key;
        // What a run asks for may be made from a sensitive value.
        let redactor = self.copy_of(&header).ok().map(|loaded| loaded.run().redactor().clone());
        let is_decided = |need: &Need| match &only {
            Some(only) => only.iter().any(|it| {
                (it.kind, &it.name, &it.profile) == (need.kind, &need.name, &need.profile)
                    && it.is_private == need.is_private
            }),
            None => !is_granted || need.kind == NeedKind::Host,
        };
        let (decided, left): (Vec<_>, _) = requests::of(self.db, key)?.into_iter().partition(is_decided);
        // A person's grant holds under both of a run's profiles.
        let for_any_profile = || decided.iter().map(|need| Need { profile: String::new(), ..need.clone() }).collect();
        for need in only.unwrap_or_else(for_any_profile) {
            requests::decide(self.db, key, &need, is_granted)?;
            let name = redactor.as_ref().map(|redactor| redactor.text(&need.name)).unwrap_or_default();
            let line = AuditLine::of_run(if is_granted { "grant" } else { "deny" }, named);
            self.audit(|| AuditLine { detail: format!("{} {name}", need.kind.as_str()), ..line })?;
        }
        self.tell_decided(key, &decided, is_granted)?;
        Ok([decided, left])
    }

    /// Lets a run go on whose request has been met, if this process executes it. Says whether that is dealt with.
    pub(crate) fn release(&mut self, key: RunKey, need: Need, is_granted: bool) -> Result<bool> {
        match runs::header(self.db, key)?.filter(|header| !header.is_closed()) {
            Some(header) if !self.executor.may_execute(&self.shared.config, &header) => Ok(false),
            Some(_) => self.tell_decided(key, &[need], is_granted).map(|()| true),
            None => Ok(true),
        }
    }

    fn tell_decided(&mut self, key: RunKey, needs: &[Need], is_granted: bool) -> Result<()> {
        needs.iter().try_for_each(|need| requests::close(self.db, key, need))?;
        let decided = |need: &Need| Posted::new(self.now, Event::Decided { need: need.clone().into(), is_granted });
        self.advance(key, needs.iter().map(decided).collect())
    }
}
