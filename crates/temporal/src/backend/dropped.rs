//! Reporting the firings that Temporal missed or skipped. It only counts them, so the counts are compared.

use std::collections::{BTreeSet, HashMap};

use flowstate_api::Status;
use flowstate_backend::Tenant;
use flowstate_cel::Timestamp;

use super::Cluster;
use crate::{layout, time};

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
        let default = Tenant::default();
        let tenants = cluster.layout.namespaces.keys();
        let has_default = cluster.layout.namespaces.is_empty() || cluster.layout.default_namespace.is_some();
        let namespaces =
            BTreeSet::from_iter(tenants.chain(has_default.then_some(&default)).map(|it| cluster.namespace(it)));
        let mut lines = Vec::new();
        let mut all = HashMap::new();
        for namespace in namespaces {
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
