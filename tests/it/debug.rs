//! `flow test --debug`, `flow run local --debug` and `flow debug replay`.

use std::io::Write;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::support::{
    DOUBLE, LOOPBACK_POLICY, Lines, Project, Running, Web, as_saved, assert_mentions, code_blocks, flowfile,
};

const CASES: &str = "\
defaults: {workflow: w.yaml}
tests:
  - {name: right, expect: {outputs: {result: 42}}}
  - {name: wrong, expect: {outputs: {result: 41}}}
";

const UNDOABLE: &str = "
steps:
  - {id: hold, log: {message: held}, undo: {log: {message: released}}}
  - {id: ship, log: {message: shipped}}
";

const LOCAL: [&str; 4] = ["run", "local", "w.yaml", "--debug"];

fn tested() -> Project {
    let project = Project::with(DOUBLE);
    project.write("w.test.yaml", CASES);
    project
}

#[test]
fn a_case_is_debugged_on_stdout_and_keeps_its_verdict() {
    let script = "\u{feff}p inputs.n\r\nc\r\np steps.twice.value\r\n";
    let right = tested().pipe(script, &["test", "--debug", "--run", "right", "w.test.yaml"]).exits(0);
    assert_mentions(
        &right.stdout,
        &["break at twice (value)\ndebug> p inputs.n\n21\ndebug> c\n  twice -> value: 42\n", "PASS"],
    );
    let wrong = tested().pipe(script, &["test", "--debug", "--run", "wrong", "w.test.yaml"]).exits(1);
    assert_mentions(&wrong.stdout, &["autopsy: the case failed 1", "debug> p steps.twice.value\n42\n", "FAIL"]);
    let abandoned = tested().pipe("quit\n", &["test", "--debug", "--run", "right", "w.test.yaml"]).exits(1);
    assert_mentions(&abandoned.stdout, &["abandoned"]);
}

#[test]
fn a_test_session_needs_one_case_and_the_console() {
    let table: &[(&[&str], &[&str])] = &[
        (&["w.test.yaml"], &["one case", "right", "wrong", "--run"]),
        (&["w.test.yaml", "--run", "neither"], &["--run"]),
        (&["w.test.yaml", "v.test.yaml", "--run", "right"], &["one test file"]),
        (&["w.test.yaml", "--run", "right", "-o", "json"], &["--debug", "JSON"]),
        (&["w.test.yaml", "--run", "right", "--seeds", "3"], &["--debug", "seed"]),
        (&["w.test.yaml", "--run", "right", "--seed", "3"], &["--debug", "seed"]),
    ];
    for (flags, words) in table {
        tested().write("v.test.yaml", CASES).flow(&[&["test", "--debug"], *flags].concat()).refuses(words);
    }
}

#[test]
fn a_real_run_is_debugged_on_stderr_and_cannot_go_back() {
    let ran = Project::with(DOUBLE).pipe("back\np inputs.n\n", &[&LOCAL[..], &["--input", "n=4"]].concat());
    assert_mentions(&ran.stderr, &["`back` would repeat the effects", "debug> p inputs.n\n4\n", "no more commands"]);
    assert_eq!(ran.outputs(), json!({"result": 8}));
}

#[test]
fn quit_cancels_a_real_run_which_compensates() {
    let ran = Project::with(flowfile(UNDOABLE)).pipe("step\nquit\n", &LOCAL).exits(1);
    assert_mentions(
        &ran.stderr,
        &["INFO held", "break at ship", "INFO released", "hold undone", "the run was cancelled"],
    );
    assert!(!ran.stderr.contains("shipped"), "{ran:#?}");
}

#[test]
fn an_overlong_line_abandons_the_run() {
    let ran = Project::with(flowfile(UNDOABLE)).pipe("x".repeat(70_000), &LOCAL).exits(1);
    assert_mentions(&ran.stderr, &["over the limit of 65536 bytes"]);
    assert!(!ran.stderr.contains("INFO held"), "{ran:#?}");
}

#[test]
fn a_real_run_is_refused_where_debugging_would_do_harm() {
    let project =
        Project::with(flowfile("inputs: {pin: {type: string, sensitive: true}}\nsteps: [{id: only, value: 1}]"));
    project.run(&["--debug", "--input", "pin=quartz"]).refuses(&["--reveal-sensitive"]);
    let revealed =
        project.pipe("p inputs.pin\n", &[&LOCAL[..], &["--input", "pin=quartz", "--reveal-sensitive"]].concat());
    assert_mentions(&revealed.exits(0).stderr, &["\"quartz\""]);
    project.pipe(DOUBLE, &["run", "local", "-", "--debug"]).refuses(&["stdin"]);
}

/// Starts a debugged run of `w.yaml`, and gives it `commands` without ending its input.
fn held(project: &Project, commands: &str) -> (Running, Lines) {
    project.write("egress.yaml", LOOPBACK_POLICY);
    let mut run =
        Running(project.command(&[&LOCAL[..], &["--egress-policy", "egress.yaml"]].concat()).spawn().unwrap());
    run.0.stdin.as_mut().unwrap().write_all(commands.as_bytes()).unwrap();
    let stderr = Lines::of(run.0.stderr.take().unwrap());
    (run, stderr)
}

#[test]
fn nothing_starts_or_times_out_while_a_real_run_is_held() {
    const HOLD: Duration = Duration::from_millis(2500);
    let web = Web::serving("fine");
    let get = |id| format!("{{id: {id}, timeout: 2s, retry: {{attempts: 1}}, http: {{url: '{}/{id}'}}}}", web.url);
    let clock = |id| {
        format!("{{id: {id}, wait_for_signal: {{name: go, timeout: \"${{'0s'}}\", outputs: {{at: '${{now}}'}}}}}}")
    };
    let branches = [get("left"), clock("after"), get("right")].map(|step| format!("{{steps: [{step}]}}"));
    let project = Project::with(flowfile(&format!(
        "steps: [{}, {{id: all, parallel: [{}]}}, {{id: knew, value: \"${{steps.after.at - steps.before.at > duration('2s')}}\"}}]",
        clock("before"),
        branches.join(", "),
    )));
    let (mut run, stderr) = held(&project, "until after\n");
    assert_mentions(&stderr.until("break at after"), &["left -> "]);
    thread::sleep(HOLD);
    assert_eq!(web.connections(), ["GET /left HTTP/1.1"]);
    drop(run.0.stdin.take());
    // The run knew the time when it went on, so the hold was not counted as part of the step that was held.
    assert_mentions(&stderr.rest(), &["right -> ", "knew -> value: true", "the run completed"]);
    assert_eq!(run.0.wait().unwrap().code(), Some(0));
}

#[cfg(unix)]
#[test]
fn an_interrupt_while_held_on_a_pipe_is_quit() {
    use rustix::process::{Pid, Signal, kill_process};

    let project = Project::with(flowfile(UNDOABLE));
    let (run, stderr) = held(&project, "step\n");
    stderr.until("break at ship");
    kill_process(Pid::from_child(&run.0), Signal::INT).unwrap();
    assert_mentions(&stderr.rest(), &["INFO released", "the run was cancelled"]);
}

#[test]
fn a_script_replays_however_it_was_saved() {
    for script in as_saved("# before\ninspect inputs.n + 1\ncontinue\n") {
        let ran = Project::with(DOUBLE)
            .write("look.txt", script)
            .flow(&["debug", "replay", "look.txt", "w.yaml", "--input", "n=1"]);
        assert_mentions(&ran.stderr, &["debug> inspect inputs.n + 1\n2\n"]);
        assert_eq!(ran.outputs(), json!({"result": 2}));
    }
}

#[test]
fn a_bad_script_is_refused_before_anything_runs() {
    let table: &[(String, &[&str])] = &[
        (
            "step\nuntil shop\n\n\u{1b}c\n".into(),
            &["look.txt:2:7: ", "\"ship\"", "look.txt:3:1: ", "look.txt:4:1: unknown command"],
        ),
        ("x\n".repeat(60), &["look.txt:50:1: ", "more faults"]),
        ("s\n".repeat(100_001), &["over 100000 lines"]),
        ("#".repeat((1 << 20) + 1), &["over 1 MiB"]),
    ];
    for (script, words) in table {
        let ran = Project::with(flowfile(UNDOABLE))
            .write("look.txt", script)
            .flow(&["debug", "replay", "look.txt", "w.yaml"]);
        assert!(!ran.stderr.contains("held") && !ran.stderr.contains('\u{1b}'), "{ran:#?}");
        ran.refuses(words);
    }
}

#[test]
fn the_manual_shows_a_real_session() {
    const MANUAL: &str = include_str!("../../docs/debugging.md");
    let project = Project::new();
    for (name, text) in ["order.yaml", "order.test.yaml"].iter().zip(code_blocks(MANUAL, "yaml")) {
        project.write(name, text);
    }
    let (command, shown) = code_blocks(MANUAL, "console").next().unwrap().split_once('\n').unwrap();
    let typed: String =
        shown.lines().filter_map(|line| Some(line.strip_prefix("debug> ")?.to_owned() + "\n")).collect();
    let ran = project.pipe(typed, &Vec::from_iter(command.split(' ').skip(2))).exits(1);
    assert!(ran.stdout.starts_with(shown), "{}", ran.stdout);
}
