//! Runs, tests and debugs Flowstate workflows in process.
