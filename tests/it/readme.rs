//! The README shows what really happens, and the links of the manual work.

use std::fs;

use regex::{Match, Regex};
use serde_json::json;
use walkdir::WalkDir;

use crate::support::{Project, assert_mentions, code_blocks, repository};

const README: &str = include_str!("../../README.md");

#[test]
fn its_terminal_example_prints_what_it_shows() {
    let session = code_blocks(README, "console").next().unwrap();
    let (command, shown) = session.split_once('\n').unwrap();
    let arguments: Vec<_> = command.split_once(" -- ").unwrap().1.split(' ').collect();
    let output = Project::new().command(&arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let untimed =
        |text: &str| text.lines().map(|line| line.split(" in ").next().unwrap().to_owned()).collect::<Vec<_>>();
    assert_eq!(untimed(&String::from_utf8(output.stderr).unwrap()), untimed(shown));
}

#[test]
fn its_flowfile_runs_as_it_says() {
    let project = Project::with(code_blocks(README, "yaml").next().unwrap());
    let flags = ["--input", "cents=25000", "--signal", r#"decision={"approved": true}"#];
    assert_mentions(README, &flags);
    assert_eq!(project.run(&flags).outputs(), json!({"refunded": true}));
}

/// The name that GitHub gives a heading in a link.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let files = [(repository(""), 1), (repository("docs"), 2)]
        .into_iter()
        .flat_map(|(top, depth)| WalkDir::new(top).max_depth(depth));
    let pages = files.map(|file| file.unwrap().into_path()).filter(|path| path.extension() == Some("md".as_ref()));
    let link = Regex::new(r"\]\(([^:)#\s]*)(?:#([^)]+))?\)").unwrap();
    let mut links = 0;
    let mut broken = Vec::new();
    for page in pages {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |name: Match<'_>| {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == name.as_str())
            };
            links += 1;
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(links > 200 && broken.is_empty(), "of {links} links: {broken:#?}");
}
