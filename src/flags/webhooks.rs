//! The flags of every command that takes webhooks.

use clap::Args;
use flowstate_server::Webhooks;

use super::mcp::within;

/// GitHub sends at most this much.
const MAX_BYTES: usize = 25 << 20;

#[derive(Args)]
pub(crate) struct DeliveryLimit {
    /// Refuse a webhook's delivery that is larger than this, as sent or decompressed; at most 25 MiB
    #[arg(long, value_name = "BYTES", default_value_t = Webhooks::DEFAULT_MAX_BYTES, value_parser = within::<1, MAX_BYTES>)]
    pub(crate) webhook_max_bytes: usize,
}
