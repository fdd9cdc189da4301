//! Writes the reference of the command line.

use super::help::{self, Entry, Help};
use super::prose;
use crate::support::Project;

/// A flag that this many commands have, in the same words, is described once.
const SHARED_BY: usize = 3;

const OPENING: &str = "# Command reference

[The command line](cli.md) says how the commands behave. Each takes the [global options](#global-options), `-h` for a summary and
`--help` for the detail. A build with Temporal has [more flags](temporal.md#connecting).
";

pub(super) fn page() -> String {
    let all = help::of_all(&Project::new(), "flow");
    let groups = shared(&all);
    let mut page = OPENING.to_owned() + "\n## Commands\n";
    page.extend(all[1..].iter().map(|help| command(help, &groups)));
    page += "\n## Shared flags\n";
    page.extend(groups.iter().map(|group| format!("\n### {}\n{}", title(group), table(group))));
    page
}

fn is_same(one: &Entry, other: &Entry) -> bool {
    (&one.term, &one.meaning) == (&other.term, &other.meaning)
}

/// The shared flags, by the heading under which each first stands.
fn shared(all: &[Help]) -> Vec<Vec<&Entry>> {
    let entries = || all.iter().flat_map(|help| &help.entries).filter(|entry| entry.term.starts_with('-'));
    let mut groups = Vec::<Vec<&Entry>>::new();
    for entry in entries().filter(|entry| entries().filter(|other| is_same(entry, other)).count() >= SHARED_BY) {
        if !groups.iter().flatten().any(|known| is_same(known, entry)) {
            match groups.iter_mut().find(|group| group[0].heading == entry.heading) {
                Some(group) => group.push(entry),
                None => groups.push(vec![entry]),
            }
        }
    }
    groups
}

fn command(help: &Help, groups: &[Vec<&Entry>]) -> String {
    let paragraphs = help.about.split("\n\n").map(|paragraph| prose(paragraph.trim_end_matches('.')) + ".");
    let mut text = format!("\n### {}\n\n`{}`\n\n{}\n", help.name, help.usage, Vec::from_iter(paragraphs).join(" "));
    let own = help.entries.iter().filter(|entry| !groups.iter().flatten().any(|shared| is_same(shared, entry)));
    text += &table(&Vec::from_iter(own));
    let others = groups.iter().filter(|group| title(group) != "Global options");
    let links = Vec::from_iter(others.flat_map(|group| links(help, group)));
    if links.is_empty() { text } else { format!("{text}\nAlso: {}.\n", links.join(", ")) }
}

/// One link to `group` if the command takes nearly all of it, and else one for each flag that it takes.
fn links(help: &Help, group: &[&Entry]) -> Vec<String> {
    let link = |text: &str| format!("[{text}](#{})", title(group).to_lowercase().replace(' ', "-"));
    let flag = |entry: &Entry| entry.term.split(' ').find(|word| word.starts_with("--")).unwrap().to_owned();
    let (taken, lacked): (Vec<&Entry>, Vec<_>) =
        group.iter().partition(|shared| help.entries.iter().any(|entry| is_same(shared, entry)));
    match lacked[..] {
        [] => vec![link(title(group))],
        [one] if taken.len() > 2 => vec![format!("{} without `{}`", link(title(group)), flag(one))],
        _ => taken.into_iter().map(|entry| link(&flag(entry))).collect(),
    }
}

fn title<'a>(group: &[&'a Entry]) -> &'a str {
    group[0].heading.split(" (").next().unwrap()
}

fn table(entries: &[&Entry]) -> String {
    let rows = entries.iter().map(|entry| format!("| `{}` | {} |\n", entry.term, prose(&entry.meaning)));
    if entries.is_empty() { String::new() } else { format!("\n| | |\n|---|---|\n{}", String::from_iter(rows)) }
}
