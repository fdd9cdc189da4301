//! Playing scripts against test cases.

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::Files;
use flowstate_rehearse::debug::{DebuggedCase, Fragment, Tone, Transcript, play};
use flowstate_rehearse::testing::{SUBMITTED, Submitted, Suite};

/// Has a step of every kind that holds others.
pub(crate) const PACKING: &str = r#"
edition: v2026.3
name: packing
inputs:
  sizes: {type: list, default: [2, 5]}
vars:
  tare: 1
steps:
  - id: count
    description: How many parcels there are
    if: size(inputs.sizes) > 0
    vars: {own: 7}
    value: ${size(inputs.sizes)}
  - id: gift
    if: steps.count.value > 9
    value: wrapped
  - id: each
    for_each:
      items: ${inputs.sizes}
      as: kilos
      steps:
        - id: weigh
          value: ${kilos + vars.tare}
        - id: label
          call: label.yaml
          with: {kilos: "${kilos}"}
  - id: both
    parallel:
      - steps: [{id: left, value: 1}]
      - steps: [{id: right, value: 2}]
  - id: route
    switch:
      value: ${steps.count.value}
      cases: [{case: 1, steps: [{id: walk, value: 1}]}]
      default: {steps: [{id: drive, value: 2}]}
  - id: last
    value: true
"#;

const LABEL: &str = "
edition: v2026.3
name: labeller
inputs:
  kilos: {type: int}
steps:
  - id: print
    value: ${inputs.kilos * 10}
";

pub(crate) const PASSING: &str = "tests: [{name: only, expect: {failed: false}}]";
pub(crate) const FAILING: &str =
    "vars: {goal: 3}\ntests: [{name: only, expect: {ran: [gift], check: ['steps.count.value == vars.goal']}}]";

pub(crate) fn suite(workflow: &str, tests: &str) -> Suite {
    suite_with(workflow, Files::from_iter([("label.yaml", LABEL)]), tests)
}

pub(crate) fn suite_with(workflow: &str, files: Files, tests: &str) -> Suite {
    Suite::load(SUBMITTED, tests.as_bytes(), Submitted::new(workflow, files), &Catalog::builtin()).unwrap()
}

pub(crate) fn start(suite: &Suite) -> DebuggedCase {
    let case = &suite.cases()[0];
    DebuggedCase::start(case).unwrap_or_else(|| panic!("{:?}", case.start().err()))
}

/// A Flowfile with this text after its name.
pub(crate) fn flowfile(rest: &str) -> String {
    format!("edition: v2026.3\nname: sample\n{rest}")
}

pub(crate) struct Debugged {
    pub(crate) fragments: Vec<Fragment>,
    pub(crate) script: Vec<String>,
    pub(crate) report: pb::TestReport,
}

pub(crate) fn debug(workflow: &str, tests: &str, commands: &[&str]) -> Debugged {
    debug_suite(&suite(workflow, tests), commands)
}

pub(crate) fn debug_suite(suite: &Suite, commands: &[impl AsRef<str>]) -> Debugged {
    let played = play(start(suite), commands, Transcript::new(128 << 10), || false).unwrap();
    let report = played.debuggee.into_report(suite);
    Debugged { fragments: played.transcript.into_fragments(), script: played.script, report }
}

impl Debugged {
    pub(crate) fn text(&self) -> String {
        self.fragments.iter().map(|fragment| fragment.text.as_str()).collect()
    }

    pub(crate) fn in_tone(&self, tone: Tone) -> Vec<&str> {
        self.fragments
            .iter()
            .filter(|fragment| fragment.tone == tone)
            .map(|fragment| fragment.text.trim_end())
            .collect()
    }

    /// The address of each stop, and `autopsy` for that.
    pub(crate) fn stops(&self) -> Vec<&str> {
        fn place(line: &str) -> &str {
            match (line.split_once(", address "), line.strip_prefix("break at ")) {
                (Some((_, address)), _) => address,
                (None, Some(rest)) => rest.split(' ').next().unwrap(),
                (None, None) => line.split(':').next().unwrap(),
            }
        }
        self.in_tone(Tone::Break).into_iter().map(place).collect()
    }

    /// What followed each command, up to the next.
    pub(crate) fn replies(&self) -> Vec<String> {
        let replies = self.fragments.split(|fragment| fragment.tone == Tone::Prompt).skip(1);
        replies
            .map(|reply| reply.iter().map(|fragment| fragment.text.as_str()).collect::<String>().trim_end().to_owned())
            .collect()
    }

    pub(crate) fn verdict(&self) -> &pb::TestCase {
        &self.report.cases[0]
    }
}

/// The reply to `question`, asked after `commands`.
pub(crate) fn reply(workflow: &str, tests: &str, commands: &[&str], question: &str) -> String {
    debug(workflow, tests, &[commands, &[question, "quit"]].concat()).replies().swap_remove(commands.len())
}
