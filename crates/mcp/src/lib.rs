//! Flowstate as a Model Context Protocol server.
