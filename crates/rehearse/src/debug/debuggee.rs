//! What a session needs of the thing that it debugs.

use flowstate_api::pb;
use flowstate_cel::Map;
use flowstate_engine::{Redactor, Run};

use crate::testing::Advance;

/// A run together with its driver. A session only chooses when it moves, so a debugged run is the run.
pub trait Debuggee: Sized {
    /// Moves the run on, as far as its next trace at most.
    fn advance(&mut self) -> Advance;

    /// The run as it stands.
    fn run(&self) -> &Run;

    /// Withholds whatever is known by now to be sensitive.
    fn redactor(&self) -> Redactor;

    /// A copy that will do exactly what this one does. There is none if going on has real effects.
    fn fork(&self) -> Option<Self>;

    /// Gives the run up. [`advance`](Self::advance) then does only what ending it takes.
    fn abandon(&mut self);

    /// What went wrong, if the run has ended and that is worth holding the session once more.
    fn autopsy(&self) -> Option<Autopsy>;
}

/// What there is to examine after a run that did not do as expected.
#[derive(Clone, Debug)]
pub struct Autopsy {
    /// The unmet expectations.
    pub failures: Vec<pb::Diagnostic>,
    /// The names that expressions see.
    pub scope: Map,
    /// Whether some of their values are redacted already.
    pub is_redacted: bool,
}

pub(super) fn declares_sensitive(run: &Run) -> bool {
    run.plan().has_sensitive_input() || run.plan().has_sensitive_output()
}
