//! Lines of runs, of which only the first may start. Each slot has one, and so has each schedule, for its resumed runs.
//!
//! A line is a record. A place is removed by its own run, or by whoever finds that the run has closed. So no way of
//! ending a run can block a line. A run starts only from a place that holds its run id, and writing that there competes
//! with every removal, so two never start together.

use std::time::Duration;

use flowstate_api::pb::concurrency::OnConflict;
use flowstate_api::{Code, Status};
use flowstate_backend::{RunRef, Slot, Tenant};
use prost::Message;

use super::Cluster;
use crate::layout::NUDGE;
use crate::protos::rpc::SignalWorkflowExecutionRequest;
use crate::records::{Change, Contents, RecordId, numbered};
use crate::rpc::{self, call, execution, found};
use crate::time;

/// How long a server has to start the run for which it reserved a place. A run that comes later goes to the back.
const RESERVATION: Duration = Duration::from_secs(30);
const MAX_PLACES: usize = 5000;

/// Names a line.
pub(super) struct LineRef {
    tenant: Tenant,
    record: RecordId,
}

/// A run in a line.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Place {
    /// Set if a server reserved it.
    #[prost(string, tag = "1")]
    pub(super) ticket: String,
    #[prost(string, tag = "2")]
    pub(super) workflow_id: String,
    /// Empty until Temporal has given the run one.
    #[prost(string, tag = "3")]
    pub(super) run_id: String,
    #[prost(message, optional, tag = "4")]
    reserved_at: Option<prost_types::Timestamp>,
    /// It never starts, and is terminated by whoever sees this.
    #[prost(bool, tag = "5")]
    is_superseded: bool,
}

/// Where a run stands.
pub(super) enum Standing {
    First,
    Behind {
        holder: Place,
        runs_ahead: usize,
    },
    /// It has no place, because of this run.
    Refused(Place),
    Superseded,
}

/// How a run gets a place, if it has none.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) on_conflict: OnConflict,
    /// The run id of a run that it resumes. If that is first, it comes next.
    pub(super) follows: Option<&'a str>,
}

impl Entry<'_> {
    pub(super) fn under(on_conflict: OnConflict) -> Self {
        Self { on_conflict, follows: None }
    }
}

/// A line without the places whose runs are found to have closed.
struct Line {
    places: Vec<(String, Place)>,
    /// What has been done to it since it was read.
    change: Change,
}

impl Place {
    pub(super) fn new(ticket: &str, workflow_id: &str, run_id: &str) -> Self {
        let reserved_at = Some(time::write(time::now()));
        Self {
            ticket: ticket.into(),
            workflow_id: workflow_id.into(),
            run_id: run_id.into(),
            reserved_at,
            is_superseded: false,
        }
    }

    fn is(&self, other: &Self) -> bool {
        let agree = |one: &str, other: &str| !one.is_empty() && one == other;
        agree(&self.run_id, &other.run_id) || agree(&self.ticket, &other.ticket)
    }

    fn named(&self, tenant: &Tenant) -> RunRef {
        RunRef { tenant: tenant.clone(), workflow_id: self.workflow_id.clone(), run_id: Some(self.run_id.clone()) }
    }
}

impl Line {
    /// The places that may come to start, in order.
    fn waiting(&self) -> impl Iterator<Item = &(String, Place)> {
        self.places.iter().filter(|(_, place)| !place.is_superseded)
    }

    fn holder(&self) -> Option<&Place> {
        self.waiting().next().map(|(_, place)| place)
    }

    /// Adds `run`, unless it is refused for the run that this gives.
    fn add(&mut self, run: &Place, Entry { on_conflict, follows }: Entry<'_>) -> Result<Option<Place>, Status> {
        let last = self.places.last().and_then(|(key, _)| key.trim_end_matches('+').parse().ok()).unwrap_or(0);
        let first = self.waiting().next().cloned();
        let key = match (first, on_conflict) {
            (Some((key, holder)), _) if follows == Some(&holder.run_id) => {
                // Such a key sorts after the holder's, and before the next number.
                let free = |key: &String| self.places.iter().all(|(taken, _)| taken != key);
                (1..).map(|count| key.clone() + &"+".repeat(count)).find(free).unwrap_or_default()
            }
            (Some((_, holder)), OnConflict::ON_CONFLICT_REJECT | OnConflict::ON_CONFLICT_JOIN) => {
                return Ok(Some(holder));
            }
            _ => numbered(last + 1),
        };
        let spared = match on_conflict {
            OnConflict::ON_CONFLICT_TERMINATE_OTHER => 0,
            OnConflict::ON_CONFLICT_LATEST => 1,
            _ if self.places.len() < MAX_PLACES => usize::MAX,
            _ => {
                let message =
                    format!("{MAX_PLACES} runs wait for this concurrency key, which is the limit; try again later");
                return Err(Status::new(Code::ResourceExhausted, message));
            }
        };
        for (key, place) in Vec::from_iter(self.waiting().skip(spared).cloned()) {
            self.change.put(key, &Place { is_superseded: true, ..place });
        }
        self.change.put(key, run);
        Ok(None)
    }

    fn standing(&self, run: &Place) -> Standing {
        match (self.waiting().position(|(_, place)| place.is(run)), self.holder()) {
            (Some(0), _) => Standing::First,
            (Some(runs_ahead), Some(holder)) => Standing::Behind { holder: holder.clone(), runs_ahead },
            _ => Standing::Superseded,
        }
    }
}

impl Cluster {
    /// `digest` is the slot's, in hexadecimal.
    pub(super) fn slot_line(&self, tenant: &Tenant, digest: &str) -> LineRef {
        LineRef { tenant: tenant.clone(), record: self.record("slot", tenant, &[digest]) }
    }

    /// Temporal's schedule knows only of the runs that it started itself.
    pub(super) fn schedule_line(&self, tenant: &Tenant, schedule: &str) -> LineRef {
        LineRef { tenant: tenant.clone(), record: self.record("resumed", tenant, &[schedule]) }
    }

    /// Gives `run` a place unless it has one, and says where it stands. It is safe to repeat.
    pub(super) async fn enter(&self, id: &LineRef, run: &Place, entry: Entry<'_>) -> Result<Standing, Status> {
        let mut edit = self.records.edit(id.record.clone()).await;
        let mut has_entered = false;
        loop {
            let mut line = self.look(id, edit.read().await?, Some(run)).await?;
            let mut refused_for = None;
            match line.places.iter().find(|(_, place)| place.is(run)).cloned() {
                Some((key, place)) if place.run_id.is_empty() && !run.run_id.is_empty() => {
                    line.change.put(key, &Place { run_id: run.run_id.clone(), ..place });
                }
                Some(_) => {}
                // It was superseded, and has been removed. It must not come back and supersede the newer run.
                None if has_entered || (!run.run_id.is_empty() && !self.is_open(id, run).await?) => {}
                None => refused_for = line.add(run, entry)?,
            }
            if line.change.is_empty() {
                return Ok(refused_for.map_or_else(|| line.standing(run), Standing::Refused));
            }
            if edit.try_write(line.change.clone()).await? {
                has_entered |= !line.change.puts.is_empty();
                if !line.change.deletes.is_empty() {
                    self.nudge(id, &line, Some(run)).await?;
                }
            }
        }
    }

    /// Writes the run id of a run that has just started into the place that was `reserved` for it, if that is still there.
    pub(super) async fn confirm(&self, id: &LineRef, reserved: &Place, run_id: &str) -> Result<(), Status> {
        let mut edit = self.records.edit(id.record.clone()).await;
        loop {
            let contents = edit.read().await?;
            let mut places = contents.items.keys().filter_map(|key| Some((key.clone(), contents.get::<Place>(key)?)));
            let Some((key, place)) = places.find(|(_, place)| place.is(reserved) && place.run_id.is_empty()) else {
                return Ok(());
            };
            let is_superseded = place.is_superseded;
            let mut change = Change::default();
            change.put(key, &Place { run_id: run_id.into(), ..place });
            if edit.try_write(change).await? {
                drop(edit);
                return if is_superseded { self.leave(id, None).await.map(drop) } else { Ok(()) };
            }
        }
    }

    /// Removes the place of `run` and those of closed runs, and tells the next run that its turn has come. Gives that run.
    pub(super) async fn leave(&self, id: &LineRef, run: Option<&Place>) -> Result<Option<Place>, Status> {
        let mut edit = self.records.edit(id.record.clone()).await;
        loop {
            let mut contents = edit.read().await?.clone();
            let own = contents
                .items
                .keys()
                .find(|key| contents.get::<Place>(key).zip(run).is_some_and(|(it, run)| it.is(run)))
                .cloned();
            let was_first = own.is_some() && own.as_ref() == contents.items.keys().next();
            own.iter().for_each(|key| drop(contents.items.remove(key)));
            let mut line = self.look(id, &contents, None).await?;
            // A run that finds no place of its own may be repeating this, after it failed to nudge.
            let must_nudge = was_first || !line.change.is_empty() || (own.is_none() && run.is_some());
            line.change.deletes.extend(own);
            if line.change.is_empty() || edit.try_write(line.change.clone()).await? {
                if must_nudge {
                    self.nudge(id, &line, None).await?;
                }
                return Ok(line.holder().cloned());
            }
        }
    }

    /// Checks the places up to the first that is in use, and terminates the superseded runs.
    async fn look(&self, id: &LineRef, contents: &Contents, own: Option<&Place>) -> Result<Line, Status> {
        let mut line = Line { places: Vec::new(), change: Change::default() };
        let mut has_holder = false;
        for key in contents.items.keys() {
            let place: Place = contents.get(key).unwrap_or_default();
            let is_own = own.is_some_and(|own| place.is(own));
            let stays = if place.is_superseded && !place.run_id.is_empty() {
                match self.terminate_run(&place.named(&id.tenant), Slot::SUPERSEDED).await {
                    Err(status) if !matches!(status.code, Code::NotFound | Code::FailedPrecondition) => {
                        return Err(status);
                    }
                    _ => false,
                }
            } else {
                is_own || (has_holder && !place.is_superseded) || self.is_open(id, &place).await?
            };
            if stays {
                has_holder |= !place.is_superseded;
                line.places.push((key.clone(), place));
            } else {
                line.change.deletes.push(key.clone());
            }
        }
        Ok(line)
    }

    async fn is_open(&self, id: &LineRef, place: &Place) -> Result<bool, Status> {
        if place.run_id.is_empty() {
            return Ok(time::read(place.reserved_at).is_some_and(|at| time::now().since(at) < RESERVATION));
        }
        Ok(found(self.locate(&place.named(&id.tenant)).await)?.is_some_and(|run| run.is_open()))
    }

    /// Has the first run ask again, and the second too, which from then on watches the first closely.
    async fn nudge(&self, id: &LineRef, line: &Line, own: Option<&Place>) -> Result<(), Status> {
        let next = line.waiting().take(2).filter(|(_, place)| own.is_none_or(|own| !place.is(own)));
        for workflow_id in Vec::from_iter(next.map(|(_, place)| place.workflow_id.clone())) {
            let request = SignalWorkflowExecutionRequest {
                namespace: self.namespace(&id.tenant),
                workflow_execution: execution(&workflow_id, ""),
                signal_name: NUDGE.into(),
                identity: self.identity(),
                request_id: rpc::request_id(),
                ..Default::default()
            };
            found(call!(self.connection, signal_workflow_execution, request))?;
        }
        Ok(())
    }
}
