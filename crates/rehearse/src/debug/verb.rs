//! The verbs of the command language, with their spellings and their help.

/// The first word of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Step,
    Next,
    Finish,
    Continue,
    Until,
    Back,
    Break,
    Delete,
    Breakpoints,
    Inspect,
    Scope,
    Info,
    Backtrace,
    Complete,
    Help,
    Quit,
}

/// How a verb is written and what it does.
pub(super) struct Entry {
    pub(super) name: &'static str,
    pub(super) aliases: &'static [&'static str],
    pub(super) argument: &'static str,
    pub(super) effect: &'static str,
}

impl Verb {
    pub(super) const ALL: [Self; 16] = [
        Self::Step,
        Self::Next,
        Self::Finish,
        Self::Continue,
        Self::Until,
        Self::Back,
        Self::Break,
        Self::Delete,
        Self::Breakpoints,
        Self::Inspect,
        Self::Scope,
        Self::Info,
        Self::Backtrace,
        Self::Complete,
        Self::Help,
        Self::Quit,
    ];

    /// Those that an autopsy offers. It also takes the ones that [resume](Self::resumes), as `quit`.
    pub(super) const AUTOPSY: [Self; 6] =
        [Self::Back, Self::Inspect, Self::Scope, Self::Complete, Self::Help, Self::Quit];

    /// The verb that `word` spells. An empty line is `step`.
    pub(super) fn spelled(word: &str) -> Option<Self> {
        let spells = |verb: &Self| verb.name() == word || verb.entry().aliases.contains(&word);
        if word.is_empty() { Some(Self::Step) } else { Self::ALL.into_iter().find(spells) }
    }

    pub(super) fn name(self) -> &'static str {
        self.entry().name
    }

    pub(super) fn resumes(self) -> bool {
        matches!(self, Self::Step | Self::Next | Self::Finish | Self::Continue | Self::Until)
    }

    /// Its name and its argument.
    pub(super) fn usage(self) -> String {
        let Entry { name, argument, .. } = self.entry();
        format!("{name} {argument}").trim_end().to_owned()
    }

    pub(super) fn entry(self) -> Entry {
        let (name, aliases, argument, effect): (_, &[_], _, _) = match self {
            Self::Step => ("step", &["s"], "", "go to the next step, at any depth"),
            Self::Next => ("next", &["n"], "", "go to the next step that is not inside this one"),
            Self::Finish => ("finish", &["fin", "out"], "", "run out of the step that holds this one"),
            Self::Continue => ("continue", &["c"], "", "run to a breakpoint or to the end"),
            Self::Until => ("until", &["u"], "<step>", "run to a step, given by id or address"),
            Self::Back => ("back", &[], "", "return to the previous step; not while tasks really run"),
            Self::Break => ("break", &["b"], "<step> [if <expr>]", "set or replace a breakpoint"),
            Self::Delete => ("delete", &["d"], "<step>", "remove a breakpoint"),
            Self::Breakpoints => ("breakpoints", &[], "", "list the breakpoints"),
            Self::Inspect => ("inspect", &["p"], "<expr>", "evaluate CEL here"),
            Self::Scope => ("scope", &[], "", "list the names that expressions see here"),
            Self::Info => ("info", &["step-info"], "", "describe this step"),
            Self::Backtrace => ("backtrace", &["bt"], "", "list the steps that hold this one"),
            Self::Complete => ("complete", &[], "<text>", "list what could finish a command"),
            Self::Help => ("help", &["h", "?"], "", "list the commands"),
            Self::Quit => ("quit", &["q"], "", "abandon the run, or leave the autopsy"),
        };
        Entry { name, aliases, argument, effect }
    }
}
