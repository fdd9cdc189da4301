//! Reporting the firings that Temporal missed or skipped. It only counts them, so the counts are compared.

use std::collections::HashMap;

use flowstate_api::{Status, pb};
use flowstate_backend::{RUN_METRICS, ScheduleRef, Tenant, Topic};
use flowstate_cel::Timestamp;
use prost::Message;
use sha2::{Digest, Sha256};

use super::Cluster;
use crate::errands::Told;
use crate::records::Change;
use crate::rpc::found;
use crate::{layout, time};

/// The counts of a schedule that some server has dealt with. Each tenant has a record of them, by the schedule's name.
#[derive(Clone, PartialEq, Message)]
struct Counted {
    #[prost(int64, tag = "1")]
    missed: i64,
    #[prost(int64, tag = "2")]
    skipped: i64,
    /// When the latest missed firing was noticed.
    #[prost(message, optional, tag = "3")]
    missed_at: Option<prost_types::Timestamp>,
}

/// What was last seen of each schedule.
#[derive(Default)]
pub struct DroppedFirings(HashMap<String, Seen>);

#[derive(Clone, Copy, Default)]
struct Seen {
    missed: i64,
    skipped: i64,
    /// The counts cannot change before this.
    next_time: Option<Timestamp>,
}

impl DroppedFirings {
    /// A line for each schedule that has missed or skipped firings since the last call. The first call gives the totals.
    pub async fn check(&mut self, cluster: &Cluster) -> Result<Vec<String>, Status> {
        let mut lines = Vec::new();
        let mut all = HashMap::new();
        for namespace in cluster.namespaces() {
            for entry in cluster.all_schedules(namespace).await? {
                let Some(schedule) = layout::schedule_of(&entry.schedule_id) else { continue };
                let before = self.0.get(&entry.schedule_id).copied().unwrap_or_default();
                if before.next_time.is_some_and(|next| next > time::now()) {
                    all.insert(entry.schedule_id, before);
                    continue;
                }
                let Some(info) = cluster.describe_any(&schedule).await?.and_then(|found| found.info) else { continue };
                let next_time = time::read(info.future_action_times.first().copied());
                let seen = Seen { missed: info.missed_catchup_window, skipped: info.overlap_skipped, next_time };
                if (seen.missed, seen.skipped) != (before.missed, before.skipped) {
                    let workflow = found(cluster.description(&schedule).await)?.unwrap_or_default().workflow_name;
                    cluster.note_dropped(&schedule, &workflow, seen.missed, seen.skipped).await?;
                }
                let counts = [
                    (seen.missed - before.missed, "missed while Temporal was down"),
                    (seen.skipped - before.skipped, "skipped under its `overlap` policy"),
                ];
                let id = &entry.schedule_id;
                lines.extend(
                    counts
                        .iter()
                        .filter(|it| it.0 > 0)
                        .map(|(count, why)| format!("schedule {id}: {count} firing(s) {why}")),
                );
                all.insert(entry.schedule_id, seen);
            }
        }
        self.0 = all;
        Ok(lines)
    }
}

impl Cluster {
    /// Counts, and tells of, the firings that are in these totals and that no server has dealt with.
    pub(super) async fn note_dropped(
        &self,
        schedule: &ScheduleRef,
        workflow: &str,
        missed: i64,
        skipped: i64,
    ) -> Result<(), Status> {
        let ScheduleRef { tenant, name } = schedule;
        let record = self.record("dropped", tenant, &[]);
        let old: Counted = self.records.read(&record).await?.get(name).unwrap_or_default();
        let mut new = Counted { missed, skipped, ..old };
        if new == old {
            return Ok(());
        }
        if missed > old.missed {
            let now = time::now();
            new.missed_at = Some(time::write(now));
            let notification = pb::Notification {
                time: flowstate_api::time::timestamp(now).into(),
                tenant: tenant.0.clone(),
                workflow: workflow.into(),
                schedule: name.clone(),
                text: format!("Temporal was down for {} firing(s) of the schedule {name}.", missed - old.missed),
                ..Default::default()
            };
            // Two servers that notice the same firings give the same id.
            let id = Sha256::digest(format!("{} {missed} {:?}", layout::schedule_id(schedule), old.missed_at));
            self.notify(tenant, &[Told::new(Topic::ScheduleMissed, &notification)], &id[..16]).await?;
        }
        let mut edit = self.records.edit(record).await;
        while edit.read().await?.get::<Counted>(name).unwrap_or_default() == old {
            let mut change = Change { deletes: vec![name.clone()], ..Default::default() };
            if (missed, skipped) != (0, 0) {
                change.put(name, &new);
            }
            if edit.try_write(change).await? {
                RUN_METRICS.count_dropped_firings(missed - old.missed, skipped - old.skipped);
                break;
            }
        }
        Ok(())
    }

    /// When each of the tenant's schedules was last seen to have missed a firing.
    pub(super) async fn missed_times(&self, tenant: &Tenant) -> Result<HashMap<String, pb::Timestamp>, Status> {
        let counts = self.records.read(&self.record("dropped", tenant, &[])).await?;
        let missed_at = |name: &String| Some((name.clone(), time::shown(counts.get::<Counted>(name)?.missed_at)?));
        Ok(counts.items.keys().filter_map(missed_at).collect())
    }
}
