//! A debugger script: checked, completed and played, with no effect on the case's verdict.

use std::sync::LazyLock;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::Files;
use flowstate_rehearse::debug::{DebuggedCase, Played, Session, SessionPoll, Tone, Transcript, check_script, play};
use flowstate_rehearse::testing::{SUBMITTED, Submitted, Suite, TestOptions};

use super::{sample_run, timeless};
use crate::samples::{self, SENSITIVE};

const MAX_COMMANDS: usize = 40;
const TRANSCRIPT_BYTES: usize = 64 << 10;

/// For each sample, a case that passes and one that fails, with their reports.
static SUITES: LazyLock<Vec<(Suite, pb::TestReport)>> = LazyLock::new(|| {
    let suites = (0..2 * samples::COUNT).map(|pick| {
        let sample = samples::workflow(pick);
        let tests = samples::test_file(pick >= samples::COUNT);
        let source = Submitted::new(sample.source, Files::from_iter(sample.files));
        let suite = Suite::load(SUBMITTED, tests.as_bytes(), source, &Catalog::builtin()).expect("it is read");
        let report = timeless(suite.run(&TestOptions::default(), drop).report);
        (suite, report)
    });
    suites.collect()
});

/// The input is a byte that picks the case, and the script.
pub fn debugger(input: &[u8]) {
    let Some((&pick, script)) = input.split_first() else { return };
    let script = String::from_utf8_lossy(script);
    let (suite, undebugged) = &SUITES[usize::from(pick) % SUITES.len()];
    let commands = Vec::from_iter(script.lines().take(MAX_COMMANDS));
    for fault in check_script(&script, sample_run(pick).plan()) {
        let line = script.lines().nth(fault.line - 1).expect("the fault is on a line");
        assert!((1..=line.chars().count() + 1).contains(&fault.column), "{fault:?}");
    }
    check_completion(suite, commands.last().copied().unwrap_or_default());

    let (first, accepted, report) = session(suite, &commands);
    if !accepted.iter().any(|command| command == "quit") {
        assert_eq!(&report, undebugged, "the script changed the verdict");
    }
    let (second, accepted_again, _) = session(suite, &accepted);
    assert_eq!(accepted_again, accepted, "its own script is read otherwise");
    assert!(first.is_none() || second.is_none() || first == second, "{second:?} were the stops, and not {first:?}");
}

/// Where a session stopped unless its transcript was cut, what it accepted, and the case's report.
fn session(suite: &Suite, commands: &[impl AsRef<str>]) -> (Option<Vec<String>>, Vec<String>, pb::TestReport) {
    let played = play(start(suite), commands, Transcript::new(TRANSCRIPT_BYTES), || false);
    let Played { transcript, script, debuggee } = played.expect("nothing cancels it");
    let is_whole = transcript.dropped() == 0;
    let fragments = transcript.into_fragments();
    let was_typed = commands.iter().any(|command| command.as_ref().contains(SENSITIVE));
    for text in fragments.iter().map(|fragment| &fragment.text) {
        let is_active = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
        assert!(text.ends_with('\n') && !text.contains(is_active), "a terminal would act on {text:?}");
        assert!(was_typed || !text.contains(SENSITIVE), "a sensitive value is shown: {text}");
    }
    let stops = fragments.into_iter().filter(|fragment| fragment.tone == Tone::Break).map(|fragment| fragment.text);
    (is_whole.then(|| stops.collect()), script, timeless(debuggee.into_report(suite)))
}

fn check_completion(suite: &Suite, partial: &str) {
    let mut session = Session::new(start(suite));
    while !matches!(session.poll(), SessionPoll::Held | SessionPoll::Over) {}
    let completions = session.completer().complete(partial);
    assert!(partial.is_char_boundary(completions.start), "{completions:?}");
}

fn start(suite: &Suite) -> DebuggedCase {
    DebuggedCase::start(&suite.cases()[0]).expect("a sample starts")
}
