//! How many tasks a worker takes at once, and how it stops taking activities.

use std::sync::Arc;

use async_trait::async_trait;
use temporalio_sdk_core::{
    ActivitySlotKind, FixedSizeSlotSupplier, SlotMarkUsedContext, SlotReleaseContext, SlotReservationContext,
    SlotSupplier, SlotSupplierPermit, TunerBuilder, TunerHolder,
};
use tokio_util::sync::CancellationToken;

const MAX_WORKFLOW_TASKS: usize = 32;
const MAX_ACTIVITIES: usize = 512;

/// Once `closing` is cancelled, the worker opens no more polls for activities.
pub(super) fn tuner(closing: CancellationToken) -> TunerHolder {
    TunerBuilder::default()
        .workflow_slot_supplier(Arc::new(FixedSizeSlotSupplier::new(MAX_WORKFLOW_TASKS)))
        .activity_slot_supplier(Arc::new(ActivitySlots { slots: FixedSizeSlotSupplier::new(MAX_ACTIVITIES), closing }))
        .build()
}

struct ActivitySlots {
    slots: FixedSizeSlotSupplier<ActivitySlotKind>,
    closing: CancellationToken,
}

#[async_trait]
impl SlotSupplier for ActivitySlots {
    type SlotKind = ActivitySlotKind;

    async fn reserve_slot(&self, context: &dyn SlotReservationContext) -> SlotSupplierPermit {
        match self.closing.run_until_cancelled(self.slots.reserve_slot(context)).await {
            Some(permit) => permit,
            None => std::future::pending().await,
        }
    }

    fn try_reserve_slot(&self, context: &dyn SlotReservationContext) -> Option<SlotSupplierPermit> {
        self.slots.try_reserve_slot(context).filter(|_| !self.closing.is_cancelled())
    }

    fn mark_slot_used(&self, _: &dyn SlotMarkUsedContext<SlotKind = ActivitySlotKind>) {}

    fn release_slot(&self, _: &dyn SlotReleaseContext<SlotKind = ActivitySlotKind>) {}

    fn available_slots(&self) -> Option<usize> {
        self.slots.available_slots()
    }
}
