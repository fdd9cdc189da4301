//! The manual and the examples, as one server shows them.

pub(crate) mod manual;
pub(crate) mod offer;
