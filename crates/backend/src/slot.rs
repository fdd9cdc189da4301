//! What the runs that have one concurrency key take turns at.

use flowstate_api::pb::concurrency::OnConflict;
use flowstate_engine::Run;
use sha2::{Digest, Sha256};

/// A concurrency key within its tenant and its workflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// A digest of the three.
    pub digest: [u8; 32],
    /// What a run does while another has the slot.
    pub on_conflict: OnConflict,
}

impl Slot {
    /// Why a run is terminated under `latest` or `terminate_other`.
    pub const SUPERSEDED: &str = "a newer run has its concurrency key";

    /// The slot that `run` needs, if its workflow has `concurrency`.
    pub fn of(run: &Run) -> Option<Self> {
        let concurrency = run.concurrency().ok()??;
        let parts = [run.origin().identity.namespace.as_str(), run.plan().name(), &concurrency.key];
        Some(Self { digest: Sha256::digest(parts.join("\0")).into(), on_conflict: concurrency.on_conflict })
    }

    /// Whether several runs that need it can be open at once, of which all but one wait.
    pub fn queues(self) -> bool {
        matches!(self.on_conflict, OnConflict::ON_CONFLICT_QUEUE | OnConflict::ON_CONFLICT_LATEST)
    }

    /// The workflow id of the runs that are started by hand, if none of them can wait.
    pub fn workflow_id(self) -> Option<String> {
        (!self.queues()).then(|| format!("flowstate-lock-{}", hex::encode(self.digest)))
    }
}
