//! A fault as the passes record it, by byte span, and the words that their messages share.

use flowstate_cel::nearest;
use flowstate_yaml::{Kind, Node, Options, Span, quote};

/// The most faults reported for one file. One more diagnostic then says that the list was cut.
pub const MAX_DIAGNOSTICS: usize = 100;

/// The most names that a message lists.
const MAX_LISTED: usize = 24;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Code {
    #[default]
    General,
    UnknownTask,
    UnresolvedReference,
    TypeMismatch,
    ConstraintViolation,
    PlacementRefusal,
    RetiredKey,
    SensitiveInLog,
    SensitiveInPrompt,
    ModuleRefused,
    ModulePinMismatch,
}

impl Code {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::General => "general",
            Self::UnknownTask => "unknown-task",
            Self::UnresolvedReference => "unresolved-reference",
            Self::TypeMismatch => "type-mismatch",
            Self::ConstraintViolation => "constraint-violation",
            Self::PlacementRefusal => "placement-refusal",
            Self::RetiredKey => "retired-key",
            Self::SensitiveInLog => "sensitive-in-log",
            Self::SensitiveInPrompt => "sensitive-in-prompt",
            Self::ModuleRefused => "module-refused",
            Self::ModulePinMismatch => "module-pin-mismatch",
        }
    }
}

/// A repair: `text` in place of `span`.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub(crate) title: String,
    pub(crate) span: Span,
    pub(crate) text: String,
    /// Whether `text` is a whole YAML scalar, which must also replace a block scalar's `|` or `>`.
    pub(crate) is_scalar: bool,
    pub(crate) safety: Safety,
}

/// Whether an edit may be made without a person looking at it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Safety {
    Safe,
    /// It chooses among several names, or it chooses data, a unit or a tool.
    Guess,
    /// It accepts a file that has changed.
    Pin,
}

impl Edit {
    pub(crate) fn write(span: Span, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { title: format!("write {}", quote(&text)), span, text, is_scalar: false, safety: Safety::Safe }
    }

    /// Puts the YAML scalar `text` in place of a key or a scalar.
    pub(crate) fn scalar(span: Span, text: impl Into<String>) -> Self {
        Self { is_scalar: true, ..Self::write(span, text) }
    }

    pub(crate) fn guess_if(self, is_guess: bool) -> Self {
        if is_guess { Self { safety: Safety::Guess, ..self } } else { self }
    }

    pub(crate) fn titled(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Puts the string `value` in place of a key or a scalar.
    pub(crate) fn string(span: Span, value: &str) -> Self {
        Self::scalar(span, yaml_string(value))
    }
}

/// `value` as a YAML scalar that reads as that string, inside `[...]` and `{...}` too.
fn yaml_string(value: &str) -> String {
    let is_word = value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:".contains(c));
    let reads_back = |node: Node| matches!(node.kind, Kind::String(read) if read == value);
    if is_word && flowstate_yaml::parse(value, Options::default()).is_ok_and(reads_back) {
        value.into()
    } else {
        quoted_string(value)
    }
}

/// `value` in the quotes that need the fewest escapes.
pub(crate) fn quoted_string(value: &str) -> String {
    if value.contains(['"', '\\']) && !value.contains(|c: char| c == '\'' || c.is_control()) {
        format!("'{value}'")
    } else {
        // The escapes of a CEL string are all YAML's too.
        flowstate_cel::Value::from(value).to_string()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Finding {
    pub(crate) code: Code,
    pub(crate) message: String,
    /// The key or value at fault. The diagnostic's `step` and `field` are read from where this
    /// lies.
    pub(crate) subject: Option<Span>,
    /// The offset to report, if that is not the subject's.
    pub(crate) position: Option<usize>,
    /// The text to underline, if that is not the subject.
    pub(crate) underline: Option<Span>,
    pub(crate) field: Option<String>,
    pub(crate) value: String,
    pub(crate) edit: Option<Edit>,
}

impl Finding {
    pub(crate) fn new(subject: Span, message: impl Into<String>) -> Self {
        Self { subject: Some(subject), ..Self::of_file(message) }
    }

    pub(crate) fn of_file(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub(crate) fn code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub(crate) fn reported_at(self, span: Span) -> Self {
        Self { position: Some(span.start), ..self }
    }

    pub(crate) fn underline(self, span: impl Into<Option<Span>>) -> Self {
        Self { underline: span.into(), ..self }
    }

    /// Names a key that is missing, and so cannot be read from the file.
    pub(crate) fn field(self, field: &str) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub(crate) fn value(self, value: impl Into<String>) -> Self {
        Self { value: value.into(), ..self }
    }

    pub(crate) fn edit(self, edit: impl Into<Option<Edit>>) -> Self {
        Self { edit: edit.into(), ..self }
    }

    /// Marks its edit as one that a person must look at.
    pub(crate) fn guess_if(self, is_guess: bool) -> Self {
        Self { edit: self.edit.map(|edit| edit.guess_if(is_guess)), ..self }
    }

    pub(crate) fn start(&self) -> Option<usize> {
        self.position.or(self.subject.map(|subject| subject.start))
    }
}

/// The first [`MAX_DIAGNOSTICS`] faults of a file.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) list: Vec<Finding>,
    pub(crate) is_cut: bool,
}

impl Findings {
    pub(crate) fn push(&mut self, finding: Finding) {
        if self.list.len() < MAX_DIAGNOSTICS {
            self.list.push(finding);
        } else {
            self.is_cut = true;
        }
    }

    /// Adds those of `more` that `is_wanted`.
    pub(crate) fn append(&mut self, more: Self, is_wanted: impl Fn(&Finding) -> bool) {
        self.is_cut |= more.is_cut && more.list.iter().any(&is_wanted);
        more.list.into_iter().filter(is_wanted).for_each(|finding| self.push(finding));
    }
}

impl FromIterator<Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = Finding>>(found: I) -> Self {
        let mut findings = Self::default();
        found.into_iter().take(MAX_DIAGNOSTICS + 1).for_each(|finding| findings.push(finding));
        findings
    }
}

/// What to say about a word that is not among the choices.
pub(crate) struct Advice<'a> {
    pub(crate) near: Option<&'a str>,
    /// Whether another choice is near too.
    pub(crate) has_rival: bool,
    remedy: String,
}

impl<'a> Advice<'a> {
    /// Suggests the nearest of `choices`, or lists them as "the `plural` are ...".
    pub(crate) fn new(word: &str, plural: &str, choices: impl IntoIterator<Item = &'a str, IntoIter: Clone>) -> Self {
        let choices = choices.into_iter();
        let near = nearest(word, choices.clone()).or_else(|| choices.clone().find(|c| c.eq_ignore_ascii_case(word)));
        Self { has_rival: has_rival(word, near, choices.clone()), ..Self::with(near, plural, choices) }
    }

    /// As [`Advice::new`], but a choice that begins the word, or that the word begins, is near too.
    pub(crate) fn by_prefix(
        word: &str,
        plural: &str,
        choices: impl IntoIterator<Item = &'a str, IntoIter: Clone>,
    ) -> Self {
        let mut choices = choices.into_iter();
        let lower = word.to_lowercase();
        let advice = Self::new(word, plural, choices.clone());
        let overlaps = |choice: &&str| !choice.is_empty() && (lower.starts_with(choice) || choice.starts_with(&lower));
        match choices.find(overlaps) {
            near @ Some(_) if advice.near.is_none() && !word.is_empty() => {
                Self { has_rival: true, ..Self::with(near, plural, choices) }
            }
            _ => advice,
        }
    }

    pub(crate) fn with(near: Option<&'a str>, plural: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let remedy = match (near, listed(choices)) {
            (Some(near), _) => format!("did you mean {}?", quote(near)),
            (None, all) if all.is_empty() => format!("there are no {plural}"),
            (None, all) => format!("the {plural} are {all}"),
        };
        Self { near, has_rival: false, remedy }
    }

    /// The edit that puts the suggestion in place of a key or a scalar.
    pub(crate) fn edit(&self, span: Span) -> Option<Edit> {
        self.near.map(|near| Edit::string(span, near).guess_if(self.has_rival))
    }
}

/// Whether `word` could as well be a slip for another of `choices` as for `near`.
pub(crate) fn has_rival<'a>(word: &str, near: Option<&'a str>, choices: impl IntoIterator<Item = &'a str>) -> bool {
    let Some(near) = near else { return false };
    // In a tie, `nearest` takes the first.
    nearest(word, choices.into_iter().filter(|choice| *choice != near).chain([near])).is_some_and(|last| last != near)
}

impl std::fmt::Display for Advice<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.remedy)
    }
}

/// The first few of `names`, quoted, with commas between.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(MAX_LISTED).map(quote).collect::<Vec<_>>().join(", ");
    if names.next().is_some() { shown + " and more" } else { shown }
}
