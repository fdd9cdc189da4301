//! Reads YAML into a tree with positions.
