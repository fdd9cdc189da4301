//! Notifications: the person's channels, and the sender that empties an outbox into them.

mod channels;
mod desktop;
mod links;
mod message;
mod pace;
mod send;
mod sender;

pub use self::channels::{Channel, ChannelKind, Channels, NewChannel};
pub use self::links::{GateLink, LinkKey, PublicUrl};
pub use self::send::Undelivered;
pub use self::sender::Sender;
