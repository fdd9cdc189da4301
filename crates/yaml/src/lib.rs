//! Reads YAML into a tree with positions.
//!
//! [`decode`] turns a file's bytes into text, [`parse`] turns text into a [`Node`], and a
//! [`Reader`] turns nodes into typed values. [`read`] does all three.
//!
//! This crate is internal to Flowstate and has no stable API.

mod build;
mod decode;
mod document;
mod error;
mod lines;
mod node;
mod offsets;
mod reader;
mod scalar;
mod stray;
mod syntax;
mod tokens;
mod warnings;

pub use build::{MAX_DEPTH, MAX_FILE_BYTES, MAX_LARGE_FILE_BYTES, MAX_NODES, Options, parse, parse_large};
pub use decode::{decode, encode_like};
pub use document::Document;
pub use error::{Error, Problem, Problems, quote};
pub use lines::{Lines, Position};
pub use node::{Kind, Node, Pair, Span, Style};
pub use offsets::Offsets;
pub use reader::{Mapping, Reader, read};
pub use stray::stray;
pub use warnings::{Lint, warnings, warnings_in};
