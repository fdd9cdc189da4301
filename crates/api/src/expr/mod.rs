//! Converts syntax trees to and from their wire form, which has no source text and so no spans.

mod read;
mod write;

pub use self::read::from_pb;
pub use self::write::to_pb;
