//! The command language: where commands stop a run, what they answer, and what is refused.

use flowstate_rehearse::debug::{Debuggee, MAX_COMMAND_BYTES, Tone, check_script};

use crate::debug_support::{FAILING, PACKING, PASSING, debug, flowfile, reply, start, suite};

#[test]
fn commands_stop_the_run_where_they_say() {
    const PRINT_0: &str = "each[0]/label(labeller)/print";
    const PRINT_1: &str = "each[1]/label(labeller)/print";
    let table: &[(&[&str], &[&str])] = &[
        (&["step", "s", "", "  ", "s"], &["each", "each[0]/weigh", "each[0]/label", PRINT_0, "each[1]/weigh"]),
        (&["next", "n", "n", "n"], &["each", "both", "route", "last"]),
        (&["until weigh", "next", "next"], &["each[0]/weigh", "each[0]/label", "each[1]/weigh"]),
        (&["u print", "finish", "fin", "out"], &[PRINT_0, "each[1]/weigh", "both"]),
        (&["until both", "s", "s", "s", "s"], &["both", "both#0/left", "both#1/right", "route", "route?default/drive"]),
        (&["continue"], &[]),
        (&["break weigh", "c", "c", "c"], &["each[0]/weigh", "each[1]/weigh"]),
        (&["break weigh", "c", "delete weigh", "c"], &["each[0]/weigh"]),
        (&["b weigh if kilos == 5", "c", "c"], &["each[1]/weigh"]),
        (&["b weigh", "b weigh if false", "c"], &[]),
        (&["b print if inputs.kilos == 5", "c", "c"], &[PRINT_1]),
        (&["b left", "until last", "c"], &["both#0/left"]),
        (&["b print", "s", "next", "quit"], &["each", PRINT_0]),
        (&["until each[1]/weigh"], &["each[1]/weigh"]),
        (&["until each/weigh"], &["each[0]/weigh"]),
        (&["until each[1]/label/print"], &[PRINT_1]),
        (&["until label(labeller)/print"], &[PRINT_0]),
        (&["until both#1/right", "until route?default/drive"], &["both#1/right", "route?default/drive"]),
        (&["until gift"], &[]),
        (&["until both", "back", "back", "step"], &["both", PRINT_1, "each[1]/label", PRINT_1]),
        (&["back", "s", "back", "back"], &["each", "count"]),
        // With no commands left, they are announced and do not hold.
        (&["b weigh", "b last"], &["each[0]/weigh", "each[1]/weigh", "last"]),
    ];
    for (commands, stops) in table {
        assert_eq!(debug(PACKING, PASSING, commands).stops(), [&["count"], *stops].concat(), "{commands:?}");
    }
}

#[test]
fn questions_are_answered_from_where_the_run_is_held() {
    let table: &[(&[&str], &str, &str)] = &[
        (&[], "inspect inputs", r#"{"sizes":[2,5]}"#),
        (&[], "p 'a' + \"b\"", r#""ab""#),
        (&[], "p [type(1), optional.none()]", "[int, optional.none()]"),
        (&[], "p [run.local, trigger.kind, vars.tare]", r#"[true,"manual",1]"#),
        (&["until each[1]/label"], "p [kilos, steps.weigh.value, steps.count.value]", "[5,6,2]"),
        (&["until print"], "p [inputs, steps]", r#"[{"kilos":2},{}]"#),
        (&["until last", "back", "back"], "p has(steps.route)", "false"),
        (&[], "info", "count (value)\n  description: How many parcels there are\n  if: size(inputs.sizes) > 0"),
        (&["until label"], "step-info", "label (call \"labeller\"), address each[0]/label"),
        (
            &["until print"],
            "bt",
            "#0 print (value), address each[0]/label(labeller)/print\n\
             #1 label (call \"labeller\"), address each[0]/label\n\
             #2 each (for_each)",
        ),
        (&[], "b weigh   if  kilos>2", "breakpoint at weigh if kilos>2"),
        (&["b weigh if kilos>2", "b count"], "breakpoints", "  count\n  weigh if kilos>2"),
        (&[], "breakpoints", "no breakpoints"),
        (&[], "delete count", "no breakpoint at count"),
        (&[], "# a remark", ""),
        (&[], "complete b", "back  backtrace  break  breakpoints"),
        (&[], "complete until l", "label  last  left"),
        (&[], "complete b each[1]/we", "weigh"),
        (&[], "complete b weigh ", "if"),
        (&[], "complete p inputs.", "inputs.sizes"),
        (&["b left"], "complete delete ", "left"),
        (&["until label"], "complete b weigh if 1 + k", "kilos"),
        (&["until label"], "complete inspect size(steps.", "steps.count  steps.weigh"),
        (&[], "complete inspect inputs.sizes.", "no completions"),
        (&[], "complete p 'é", "inputs  run  steps  trigger  vars"),
    ];
    for (commands, question, answer) in table {
        assert_eq!(reply(PACKING, PASSING, commands, question), *answer, "{commands:?} {question}");
    }
    let scope = reply(PACKING, PASSING, &["until label"], "scope");
    assert!(
        scope.starts_with("steps: count, weigh\nvars: kilos\nworkflow vars: tare\ninputs: sizes\nrun: "),
        "{scope}"
    );
    assert!(scope.contains("\ntrigger: "), "{scope}");
    assert_eq!(reply(PACKING, PASSING, &[], "?").lines().count(), 16);
}

#[test]
fn a_refused_command_warns_and_is_left_out_of_the_script() {
    let too_long = format!("p '{}'", "x".repeat(MAX_COMMAND_BYTES));
    let table = [
        ("contineu", "unknown command \"contineu\"; did you mean `continue`?"),
        ("zzzzzz", "`help` lists the commands"),
        ("step 3", "takes no argument"),
        ("until", "missing argument; write `until <step>`"),
        ("inspect ", "missing argument"),
        ("until weigh if true", "too many arguments"),
        ("until wiegh", "did you mean \"weigh\"?"),
        ("break nothing_like_it", "the steps are count, gift, each"),
        ("break eachh[0]/weigh", "did you mean \"each\"?"),
        ("break both#0/weigh", "`each[0]/weigh`"),
        ("break each#0/weigh", "`each[0]/weigh`"),
        ("break each[01]/weigh", "`each[0]/weigh`"),
        ("break label(other)/print", "`each[0]/label(labeller)/print`"),
        ("break each[0]", "write the id alone"),
        ("break /", "no step has the id \"\""),
        ("break weigh when true", "expected `if`"),
        ("break weigh if", "the condition is empty"),
        ("break weigh if 1 +", "not valid"),
        ("break weigh if 1 + 'a' == 2", "not valid"),
        ("break weigh if 1 + 1", "must be a bool, and this one is int"),
        ("inspect ${inputs}", "without `${`"),
        ("inspect [secret('env:KEY')]", "`secret(...)` cannot be evaluated"),
        ("back", "no step came before"),
        (&too_long, "over the limit of 65536 bytes"),
    ];
    for (command, warning) in table {
        let debugged = debug(PACKING, PASSING, &[command, "continue"]);
        let warnings = debugged.in_tone(Tone::Warning);
        assert!(warnings.len() == 1 && warnings[0].contains(warning), "{command}: {warnings:?}");
        assert_eq!((debugged.stops(), &debugged.script), (vec!["count"], &vec!["continue".to_owned()]), "{command}");
    }
}

#[test]
fn the_script_is_spelled_out_and_replays() {
    let first = debug(PACKING, FAILING, &["", "# why", "p  nope ", "huh", "complete p ", " b last", "c", "c", "s"]);
    assert_eq!(first.script, ["step", "inspect nope", "complete p ", "break last", "continue", "continue", "quit"]);
    let again = debug(PACKING, FAILING, &Vec::from_iter(first.script.iter().map(String::as_str)));
    assert_eq!((again.stops(), &again.script), (first.stops(), &first.script));
}

#[test]
fn a_steps_own_vars_are_not_yet_there_at_its_boundary() {
    let answer = reply(PACKING, PASSING, &[], "p own");
    assert!(answer.starts_with("the expression failed: ") && answer.contains("own"), "{answer}");
}

#[test]
fn a_condition_that_fails_does_not_hold_and_is_reported_once() {
    for condition in ["kilos / 0 == 1", "kilos"] {
        let debugged = debug(PACKING, PASSING, &[&format!("b weigh if {condition}"), "c"]);
        assert_eq!(
            (debugged.stops(), debugged.in_tone(Tone::Warning).len()),
            (vec!["count"], 1),
            "{}",
            debugged.text()
        );
    }
}

#[test]
fn breakpoints_are_bounded() {
    let mut commands: Vec<_> = (0..=1024).map(|index| format!("b each[{index}]/weigh")).collect();
    commands.push("b each[0]/weigh if false".into());
    let debugged = debug(PACKING, PASSING, &Vec::from_iter(commands.iter().map(String::as_str)));
    assert_eq!(debugged.script.len(), 1025);
    assert!(debugged.text().contains("there are 1024 breakpoints"));
    assert_eq!(debugged.stops(), ["count", "each[1]/weigh"]);
}

#[test]
fn quit_fails_the_case_without_an_autopsy_even_if_it_expects_failure() {
    let debugged = debug(PACKING, "tests: [{name: only, expect: {failed: true}}]", &["s", "q", "p 1"]);
    let verdict = debugged.verdict();
    assert!(!verdict.passed && verdict.error.contains("abandoned") && verdict.failures.is_empty(), "{verdict:?}");
    assert_eq!(debugged.stops(), ["count", "each"]);
    assert_eq!(debugged.in_tone(Tone::Warning), ["the session ended with 1 command(s) unread"]);
}

#[test]
fn the_autopsy_sees_what_checks_see() {
    let debugged =
        debug(PACKING, FAILING, &["c", "p [vars.goal, steps.count.value, run.failed]", "scope", "b last", "next"]);
    assert_eq!(debugged.in_tone(Tone::Break)[1], "autopsy: the case failed 2 expectation(s)");
    let fields: Vec<_> = debugged.in_tone(Tone::Danger).iter().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(fields, ["  expect.ran", "  expect.check[0]"]);
    let replies = debugged.replies();
    assert_eq!(replies[1], "[3,2,false]");
    assert!(
        replies[2].ends_with(
            "\nvars: goal\ninputs: sizes\nrun: compensated, error, failed, invocations, local, signals, uncompensated"
        ),
        "{}",
        replies[2]
    );
    assert!(replies[3].starts_with("unknown command \"b\""), "{}", replies[3]);
    assert_eq!((debugged.script.last().unwrap().as_str(), debugged.verdict().failures.len()), ("quit", 2));
}

#[test]
fn back_leaves_the_autopsy_for_the_last_boundary() {
    let debugged = debug(PACKING, FAILING, &["c", "back", "back", "p has(steps.drive)", "c"]);
    assert_eq!(debugged.stops(), ["count", "autopsy", "last", "route?default/drive", "autopsy"]);
    assert_eq!((debugged.replies()[3].as_str(), debugged.verdict().failures.len()), ("false", 2));
}

#[test]
fn a_case_that_can_never_finish_has_no_autopsy() {
    let debugged = debug(&flowfile("steps: [{id: gate, wait_for_signal: {name: go}}]"), PASSING, &["c"]);
    assert_eq!(debugged.replies(), ["  gate waiting for signal \"go\" (no timeout)\nthe run was left unfinished"]);
    assert!(debugged.verdict().error.contains("stuck: "));
}

#[test]
fn a_script_for_a_real_run_is_checked_with_positions() {
    let suite = suite(&flowfile("steps: [{id: only, value: 1}]"), PASSING);
    let plan = start(&suite).run().plan().clone();
    let script = "# fine\r\nbreak only\r\n\r\n  stpe\nuntil  olny\ninspect\nback\ndelete other\ndelete only\n";
    let faults: Vec<_> = check_script(script, &plan).map(|fault| (fault.line, fault.column)).collect();
    assert_eq!(faults, [(3, 1), (4, 3), (5, 8), (6, 8), (7, 1), (8, 8)]);
}
