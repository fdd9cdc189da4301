//! The measurements, one file for each table.

pub(crate) mod durable;
pub(crate) mod growth;
pub(crate) mod idle;
pub(crate) mod long;
pub(crate) mod lsp;
pub(crate) mod mcp;
pub(crate) mod parked;
pub(crate) mod timers;
