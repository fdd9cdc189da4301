//! The Temporal back end, through the service. Each test that needs Temporal starts a server of its own.
#![allow(clippy::unwrap_used)]

mod histories;
mod on_temporal;
mod site;
