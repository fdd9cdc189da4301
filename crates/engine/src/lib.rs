//! A Flowstate run as a deterministic state machine.
