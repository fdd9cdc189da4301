//! Input past each limit, by each route, with a cap on memory: it is refused, and the message says why.

mod answers;
mod files;
mod replays;
mod requests;
mod runs;

use std::process::{Command, Stdio};

use crate::support::{Project, Ran, assert_mentions, flowfile};

/// Threads' stacks count too. Past it an allocation fails, and the process aborts.
const MEMORY_KIB: u32 = 512 << 10;
/// The cap for a run that grows to its own limits: 256 MiB kept, and 512 MiB under way.
const RUN_MEMORY_KIB: u32 = 2 << 20;

const ONE_STEP: &str = "steps: [{id: a, value: 1}]\n";
const ONE_CASE: &str = "tests: [{name: a, workflow: w.yaml}]\n";

/// An expression that spends its whole budget at once, and so takes no time.
const SPENDTHRIFT: &str = "size(lists.range(2000000000)) > 0";

/// `command`, with its memory capped.
fn capped(command: &Command) -> Command {
    capped_at(command, MEMORY_KIB)
}

fn capped_at(command: &Command, kib: u32) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("ulimit -d {kib} && exec \"$0\" \"$@\""));
    shell.arg(command.get_program()).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell.env("TOKIO_WORKER_THREADS", "2").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    shell
}

/// Runs the words of `line` under the cap.
fn flow(project: &Project, line: &str) -> Ran {
    capped(&project.command(&Vec::from_iter(line.split(' ')))).output().unwrap().into()
}

/// As [`flow`], with room for a run of the largest size.
fn large_flow(project: &Project, line: &str) -> Ran {
    capped_at(&project.command(&Vec::from_iter(line.split(' '))), RUN_MEMORY_KIB).output().unwrap().into()
}

/// Checks for exit 1, and for `words` on either stream.
#[track_caller]
fn assert_refused(ran: Ran, words: &[&str]) {
    let said = format!("{}{}", ran.stderr, ran.stdout);
    assert_eq!(ran.code, Some(1), "wanted {words:?}: {said:.2000}");
    assert_mentions(&said, words);
}

/// `pattern` so many times, with the count from 0 in place of `#` and from 1 in place of `@`.
fn numbered(pattern: &str, times: usize) -> String {
    (0..times).map(|at| pattern.replace('#', &at.to_string()).replace('@', &(at + 1).to_string())).collect()
}

/// A Flowfile of one step with this value.
fn valued(value: &str) -> String {
    flowfile(&format!("steps:\n  - id: a\n    value: {value}\n"))
}

/// A Flowfile that runs `step` inside one `for_each` for each of `counts`.
fn nested(counts: &[u32], step: &str) -> String {
    let wrap = |inner, (at, count): (usize, &u32)| {
        format!("{{id: f{at}, for_each: {{items: '${{lists.range({count})}}', as: i{at}, steps: [{inner}]}}}}")
    };
    flowfile(&format!("steps: [{}]\n", counts.iter().enumerate().fold(step.to_owned(), wrap)))
}
