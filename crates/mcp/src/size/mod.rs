//! Bringing every answer within the size limit.
//!
//! An answer that is too large is made smaller in steps, each of which leaves more out. The steps are its *ladder*.

pub(crate) mod bound;
pub(crate) mod shrink_run;
pub(crate) mod shrink_values;
