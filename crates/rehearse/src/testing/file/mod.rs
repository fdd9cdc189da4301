//! Reading a test file into merged cases, or into all that is wrong with it.

mod cases;
mod expect;
mod faults;
mod keys;
mod merge;
mod reading;
mod stubs;
mod vars;

use std::collections::BTreeMap;
use std::fmt;

use flowstate_api::pb;
use flowstate_yaml::{Node, Options, Position, Problem, Problems};

pub use self::keys::keys_under;
use self::reading::{Reading, stated};
use super::script::{Script, Vars};
use super::source::Source;

/// The file whose `vars` and `defaults` lie under those of every test file in its directory.
pub const SHARED_DEFAULTS: &str = "testdefaults.yaml";

const MAX_ALLOWED_UNREACHED: usize = 200;
/// The most problems that one refusal lists.
const MAX_PROBLEMS: usize = 100;

pub(super) struct TestFile {
    pub(super) scripts: Vec<Script>,
    pub(super) vars: Vars,
    pub(super) allow_unreached: BTreeMap<String, String>,
}

/// Why a test file cannot be run. It displays as one `line:column: message` a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    own: Vec<Problem>,
    /// The problems of `testdefaults.yaml`.
    shared: Vec<Problem>,
}

impl Refused {
    fn own(Problems(own): Problems) -> Self {
        Self { own, shared: Vec::new() }
    }

    fn shared(Problems(shared): Problems) -> Self {
        Self { own: Vec::new(), shared }
    }

    /// The problems. Those of `testdefaults.yaml` have their position in the message.
    pub fn diagnostics(&self) -> Vec<pb::Diagnostic> {
        let diagnostic = |line: usize, column: usize, message| {
            let line = line as u32;
            let column = column as u32;
            let code = "general".into();
            pb::Diagnostic { line, column, message, code, ..Default::default() }
        };
        let shared = self
            .shared
            .iter()
            .map(|Problem { position, message }| diagnostic(0, 0, format!("{SHARED_DEFAULTS}:{position}: {message}")));
        let own = self
            .own
            .iter()
            .map(|problem| diagnostic(problem.position.line, problem.position.column, problem.message.clone()));
        let mut listed: Vec<_> = shared.chain(own).take(MAX_PROBLEMS).collect();
        let more = self.own.len() + self.shared.len() - listed.len();
        listed.extend((more > 0).then(|| diagnostic(0, 0, format!("and {more} more problems"))));
        listed
    }

    /// The report of the file called `name`.
    pub fn to_report(&self, name: &str) -> pb::TestReport {
        pb::TestReport { file: name.to_owned(), refused: self.to_string(), ..Default::default() }
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&refusal_text(&self.diagnostics()))
    }
}

/// A report's `refused`: one problem a line, after its position if it has one.
pub fn refusal_text(problems: &[pb::Diagnostic]) -> String {
    let lines = problems.iter().map(|pb::Diagnostic { line, column, message, .. }| match line {
        0 => message.clone(),
        _ => format!("{line}:{column}: {message}"),
    });
    Vec::from_iter(lines).join("\n")
}

impl std::error::Error for Refused {}

struct Document {
    text: String,
    root: Node,
}

impl Document {
    fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        let text = flowstate_yaml::decode(bytes).map_err(|error| Problems::locate("", vec![error]))?.into_owned();
        let root = flowstate_yaml::parse_large(&text, Options { aliases: true })
            .map_err(|errors| Problems::locate(&text, errors))?;
        Ok(Self { text, root })
    }

    fn shared(source: &dyn Source) -> Result<Self, Problems> {
        let unreadable = |message| Problems(vec![Problem { position: Position { line: 1, column: 1 }, message }]);
        Self::parse(source.neighbour(SHARED_DEFAULTS).map_err(|error| unreadable(error.0))?.as_deref().unwrap_or(b"{}"))
    }
}

pub(super) fn read(bytes: &[u8], source: &dyn Source) -> Result<TestFile, Refused> {
    let own_document = Document::parse(bytes).map_err(Refused::own)?;
    let shared_document = Document::shared(source).map_err(Refused::shared)?;
    let mut own = Reading::new(&own_document.text, true);
    let mut shared = Reading::new(&shared_document.text, false);
    let root = &own_document.root;
    let shared_root = &shared_document.root;
    if root.get("steps").is_some() && root.get("tests").is_none() {
        own.error(
            root.span,
            "this is a Flowfile, with no `tests`; give the test file that names it, such as workflow.test.yaml",
        );
        return Err(Refused { own: own.into_problems(), shared: Vec::new() });
    }
    let is_mapping = own.mapping(root, "a test file", keys::FILE);
    shared.mapping(shared_root, SHARED_DEFAULTS, &["edition", "defaults", "vars"]);

    let vars = vars::settle([(&mut shared, shared_root), (&mut own, root)], &cases::secrets_vars(root));
    (own.vars, shared.vars) = (vars.values.clone(), vars.values.clone());
    let mut defaults = own.defaults(root);
    defaults.inherit(&shared.defaults(shared_root));
    let scripts = if is_mapping { own.tests(root, &defaults, source.only_workflow().is_none()) } else { Vec::new() };
    let allow_unreached = own.allow_unreached(root).unwrap_or_default();

    let refused = Refused { own: own.into_problems(), shared: shared.into_problems() };
    if refused.own.is_empty() && refused.shared.is_empty() {
        Ok(TestFile { scripts, vars, allow_unreached })
    } else {
        Err(refused)
    }
}

impl Reading<'_> {
    fn allow_unreached(&mut self, root: &Node) -> Option<BTreeMap<String, String>> {
        let coverage = stated(root, "coverage")?;
        self.mapping(coverage, "`coverage`", keys::COVERAGE);
        let entries = self.pairs(coverage, "allow_unreached", MAX_ALLOWED_UNREACHED).iter().filter_map(|entry| {
            let reason = self.nonblank(&entry.value, "the reason why it may go unreached")?;
            Some((entry.key.clone(), reason))
        });
        Some(entries.collect())
    }
}
