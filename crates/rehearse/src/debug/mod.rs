//! The step debugger: one command language and one [`Session`], free of I/O, behind every front end.

mod breakpoints;
mod case;
mod command;
mod complete;
mod debuggee;
mod describe;
mod local;
mod recorded;
mod script;
mod session;
mod target;
mod transcript;
mod verb;
mod voice;

pub use case::{DebuggedCase, case_names};
pub use command::MAX_COMMAND_BYTES;
pub(crate) use command::expression;
pub use complete::{Completer, Completions};
pub use debuggee::{Autopsy, Debuggee};
pub(crate) use describe::names_at;
pub use local::DebuggedLocalRun;
pub use recorded::DebuggedRun;
pub(crate) use recorded::add_under;
pub use script::{Played, ScriptFault, check_script, play};
pub use session::{PROMPT, Session, SessionPoll};
pub use transcript::Transcript;
pub use voice::{Fragment, Tone};
