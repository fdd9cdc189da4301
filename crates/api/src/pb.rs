//! The generated messages of `flowstate.v1`, and the types that their fields are made of.

pub use buffa::{EnumValue, Enumeration, Message, MessageField, MessageName};
pub use buffa_types::google::protobuf::{Any, Duration, NullValue, Timestamp};
pub use generated::flowstate::plugin::v1 as plugin;
pub use generated::flowstate::v1::*;
pub use generated::google::api::expr::v1alpha1 as cel;

#[allow(missing_docs, unreachable_pub, clippy::all, reason = "generated code")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/generated.rs"));
}
