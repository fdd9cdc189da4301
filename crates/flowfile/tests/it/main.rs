//! The compiler, tested through its public surface.

#![allow(clippy::unwrap_used)]

mod calls;
mod declarations;
mod expressions;
mod fixture;
mod functions;
mod hints;
mod limits;
mod lowering;
mod mistakes;
mod rendering;
mod rewriting;
mod scope;
mod shape;
mod signals;
mod steps;
mod switches;
mod tasks;
mod triggers;
mod typing;
