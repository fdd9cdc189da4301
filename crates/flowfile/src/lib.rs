//! Compiles Flowfiles.
