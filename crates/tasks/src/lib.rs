//! Runs one attempt of a Flowstate task.
