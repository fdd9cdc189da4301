//! What changes when the streams are a terminal.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{DOUBLE, Lines, MISSPELT, Project, Running, Web, assert_mentions, fetch, flowfile};

/// Starts `command` with a new terminal for all three streams, and gives what appears on it.
fn start(command: Command) -> (Running, Lines) {
    let (process, screen) = start_with_keyboard(command);
    (process, Lines::of(screen))
}

/// As [`start`]. What is written to the file is typed.
fn start_with_keyboard(mut command: Command) -> (Running, File) {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&screen).unwrap();
    unlockpt(&screen).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty()).unwrap();
    command.stdin(terminal.try_clone().unwrap()).stdout(terminal.try_clone().unwrap()).stderr(terminal);
    (Running(command.spawn().unwrap()), File::from(screen))
}

fn screen(project: &Project, variable: (&str, &str), arguments: &[&str]) -> String {
    let mut command = project.command(arguments);
    command.env("TERM", "xterm").env_remove("CI").env(variable.0, variable.1);
    let (_process, lines) = start(command);
    lines.rest()
}

const COLOUR: (&str, &str) = ("TERM", "xterm");
const NO_COLOUR: (&str, &str) = ("NO_COLOR", "1");

#[test]
fn a_fault_is_shown_under_its_line() {
    let shown = screen(&Project::with(MISSPELT), NO_COLOUR, &["validate", "w.yaml"]);
    assert_mentions(&shown, &["--> w.yaml:5:5", "5 |     logg:", "  |     ^^^^"]);
}

#[test]
fn colour_is_for_terminals_and_can_be_turned_off_or_forced() {
    let project = Project::with(MISSPELT);
    for arguments in [&["validate", "w.yaml"][..], &["--help"], &["bogus"]] {
        assert!(screen(&project, COLOUR, arguments).contains('\u{1b}'));
        assert!(!screen(&project, NO_COLOUR, arguments).contains('\u{1b}'));
        assert!(!screen(&project, ("TERM", "dumb"), arguments).contains('\u{1b}'));
        assert!(!screen(&project, COLOUR, &[arguments, &["--no-color"]].concat()).contains('\u{1b}'));
    }
    assert!(project.flow_with(("CLICOLOR_FORCE", "1"), &["tasks"]).stdout.contains('\u{1b}'));
}

#[test]
fn escape_sequences_in_files_names_and_arguments_never_reach_it() {
    let project = Project::new();
    let name = "a\u{1b}[2J.yaml";
    project.write(name, flowfile("steps:\n  - id: \"x\\e[2J\"\n    \"log\\e[2J\": {}\n"));
    project.write("raw.yaml", format!("{MISSPELT}\u{1b}[2J: 1\n")).write("ok\u{1b}[2J.yaml", DOUBLE);
    let commands: [&[&str]; 6] = [
        &["validate", "."],
        &["compile", "gone\u{1b}[2J"],
        &["validate", "--x\u{1b}[2J"],
        &["x\u{1b}[2J"],
        &["version", "-o", "\u{1b}[2J"],
        &["eval", "{}['\\x1b[2J']"],
    ];
    for arguments in commands {
        let shown = screen(&project, COLOUR, arguments);
        assert!(shown.contains("[2J") && !shown.contains("\u{1b}[2J"), "{arguments:?}: {shown:?}");
    }
}

#[test]
fn the_json_line_is_left_out_only_when_stderr_showed_every_output_whole() {
    let run = |source: &str| screen(&Project::with(source), NO_COLOUR, &["run", "local", "w.yaml"]);
    assert!(run(DOUBLE).ends_with("  result  42\n"));
    assert_mentions(&run(&DOUBLE.replace("inputs.n * 2", "lists.range(500)")), &["...\n{\"steps\"", ",499]}}\n"]);
}

#[test]
fn mcp_tells_a_person_what_it_is() {
    let project = Project::new();
    let (_server, lines) = start(project.command(&["mcp"]));
    assert_mentions(&lines.until("Ctrl-C"), &["serving MCP", "flow allow"]);
}

#[test]
fn a_run_asks_about_a_host_and_only_always_outlasts_it() {
    let web = Web::serving("fine");
    let project = Project::with(fetch(&web.url));
    for (reply, code, requests) in [("n", 1, 0), ("r", 0, 1), ("a", 0, 2)] {
        let (mut process, mut screen) = start_with_keyboard(project.command(&["run", "w.yaml", "--no-color"]));
        let mut shown = Vec::new();
        while !shown.ends_with(b"decide later: ") {
            let mut byte = [0];
            screen.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
        writeln!(screen, "{reply}").unwrap();
        let rest = Lines::of(screen).rest();
        assert_eq!((process.0.wait().unwrap().code(), web.connections().len()), (Some(code), requests), "{rest}");
    }
    project.run(&[]).exits(0);
}
