//! The tools for people who review and edit Flowfiles.

mod breaking;
mod graph;
mod lint;
mod lsp;
mod outside_neovim;
mod rewriting;

use crate::support::{Project, Ran};

const HEAD: &str = "edition: v2026.4\nname: sample\n";

fn flow(project: &Project, line: &str) -> Ran {
    project.flow(&Vec::from_iter(line.split(' ')))
}
