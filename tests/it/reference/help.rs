//! Reads the text of `--help`.

use crate::support::Project;

/// A line that is indented further than this goes on with the entry above it.
const ENTRY_INDENT: usize = 6;

pub(super) struct Help {
    /// Such as `flow run local`.
    pub(super) name: String,
    pub(super) about: String,
    pub(super) usage: String,
    pub(super) entries: Vec<Entry>,
}

/// An argument, a flag or a subcommand.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) heading: String,
    pub(super) term: String,
    pub(super) meaning: String,
}

/// The help of the command `name`, and then of each one below it.
pub(super) fn of_all(project: &Project, name: &str) -> Vec<Help> {
    let arguments = Vec::from_iter(name.split(' ').skip(1).chain(["--help"]));
    let text = project.command(&arguments).env("COLUMNS", "100").output().unwrap().stdout;
    let mut help = parse(name, &String::from_utf8(text).unwrap());
    let below = help.entries.extract_if(.., |entry| entry.heading == "Commands").filter(|entry| entry.term != "help");
    let below = Vec::from_iter(below.flat_map(|entry| of_all(project, &format!("{name} {}", entry.term))));
    [help].into_iter().chain(below).collect()
}

fn parse(name: &str, text: &str) -> Help {
    let (about, rest) = text.split_once("Usage: ").unwrap();
    let (usage, rest) = rest.split_once('\n').unwrap();
    let mut heading = "";
    let mut entries = Vec::<Entry>::new();
    for line in rest.lines() {
        match line.len() - line.trim_start().len() {
            _ if line.trim().is_empty() => entries.last_mut().into_iter().for_each(Entry::end_sentence),
            0 => heading = line.trim_end_matches(':'),
            _ if heading.is_empty() => {}
            1..=ENTRY_INDENT => {
                let (term, meaning) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
                entries.push(Entry { heading: heading.into(), term: term.into(), meaning: meaning.trim().into() });
            }
            _ => entries.last_mut().unwrap().add(line.trim()),
        }
        // Examples follow the flag that every command has last.
        if heading != "Global options" && entries.last().is_some_and(|last| last.heading == "Global options") {
            break;
        }
    }
    entries.iter_mut().for_each(Entry::end_sentence);
    // Only one kind of build has Temporal's flags.
    entries.retain(|entry| entry.heading != "Temporal" && !matches!(&*entry.term, "-h, --help" | "-V, --version"));
    Help { name: name.into(), about: about.trim().into(), usage: usage.into(), entries }
}

impl Entry {
    fn add(&mut self, line: &str) {
        let line = line.strip_prefix("- ").map_or(line.to_owned(), |choice| format!("{choice};"));
        self.meaning = format!("{} {line}", self.meaning).trim().into();
    }

    fn end_sentence(&mut self) {
        let meaning = self.meaning.trim_end_matches([';', '.']);
        self.meaning = format!("{meaning}{}", if meaning.ends_with(']') { "" } else { "." });
    }
}
