//! What a session needs of the thing that it debugs.

use std::sync::Arc;

use flowstate_cel::Map;
use flowstate_engine::{Redactor, Run};

use super::describe::ending;
use super::voice::Tone;
use crate::Redaction;
use crate::testing::Advance;

/// A run together with its driver. A session only chooses when it advances, so debugging does not change what the run does.
pub trait Debuggee: Sized {
    /// Moves the run on, as far as its next trace at most.
    fn advance(&mut self) -> Advance;

    /// The run as it stands.
    fn run(&self) -> &Run;

    /// Withholds whatever is known by now to be sensitive.
    fn redactor(&self) -> Redactor;

    /// The `Redaction` to apply to the run's values before an expression sees them, if one is needed.
    fn redaction(&self) -> Option<Arc<Redaction>> {
        None
    }

    /// How it came to an end, in words.
    fn ending(&self) -> String {
        ending(self.run().status())
    }

    /// A copy that will do exactly what this one does. There is none if going on has real effects.
    fn fork(&self) -> Option<Self>;

    /// Gives the run up. [`advance`](Self::advance) then does only what ending it takes.
    fn abandon(&mut self);

    /// What went wrong, if the run has ended and the session should pause once more for a post-mortem.
    fn autopsy(&self) -> Option<Autopsy>;
}

/// What there is to examine after a run.
#[derive(Clone, Debug)]
pub struct Autopsy {
    /// The lines that are printed when the post-mortem begins.
    pub account: Vec<(Tone, String)>,
    /// The names that expressions see.
    pub scope: Map,
    /// What `scope` calls those under `vars`.
    pub vars_label: &'static str,
}
