//! The Flowstate schema and its wire forms. Internal to Flowstate: its API may change in any release.

pub mod pb;

pub use {buffa, buffa_descriptor, buffa_types};

/// The stack of every thread that runs our code. Each recursion over input is bounded to fit in it.
pub const STACK_BYTES: usize = 16 << 20;
