//! Reading one line as a command.

use flowstate_api::Refusal;
use flowstate_cel::{Checker, ExprKind, Library, Type, nearest};
use flowstate_engine::{Expression, Plan};

use super::breakpoints::{Breakpoint, Condition};
use super::target::Target;
use super::verb::Verb;

/// The longest command.
pub const MAX_COMMAND_BYTES: usize = 64 << 10;

/// A command whose argument has been checked against the workflow.
pub(super) enum Command<'a> {
    Step,
    Next,
    Finish,
    Continue,
    Until(Target),
    Back,
    Break(Breakpoint),
    Delete(&'a str),
    Breakpoints,
    Inspect(Expression),
    Scope,
    Info,
    Backtrace,
    Complete(&'a str),
    Help,
    Quit,
}

/// Why a line is not a command.
pub(super) struct Fault {
    /// Where in the line, in bytes.
    pub(super) offset: usize,
    pub(super) message: String,
}

/// A line split into its verb and the rest.
pub(super) struct Line<'a> {
    text: &'a str,
    word: &'a str,
    /// It keeps its trailing space, which matters to `complete`.
    rest: &'a str,
}

impl<'a> Line<'a> {
    /// Splits `text`, unless it is a comment.
    pub(super) fn split(text: &'a str) -> Option<Self> {
        let (word, rest) = first_word(text);
        (!word.starts_with('#')).then_some(Self { text, word, rest })
    }

    /// Its verb, which must be one of `offered`.
    pub(super) fn verb(&self, offered: &[Verb]) -> Result<Verb, Fault> {
        let word = self.word;
        let advice = match Verb::spelled(word) {
            Some(verb) if offered.contains(&verb) => return Ok(verb),
            Some(_) => "the run has ended; `back` returns to its last step".to_owned(),
            None => match nearest(word, offered.iter().map(|verb| verb.name())) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`help` lists the commands".to_owned(),
            },
        };
        let offset = self.text.len() - self.text.trim_start().len();
        Err(Fault { offset, message: format!("unknown command {word:?}; {advice}") })
    }

    pub(super) fn resumes(&self) -> bool {
        Verb::spelled(self.word).is_some_and(Verb::resumes)
    }

    pub(super) fn command(&self, verb: Verb, plan: &Plan) -> Result<Command<'a>, Fault> {
        self.read(verb, plan).map_err(|message| Fault { offset: self.text.len() - self.rest.len(), message: message.0 })
    }

    /// The line as a script keeps it, with its verb spelled out.
    pub(super) fn spelled_out(&self, verb: Verb) -> String {
        match if verb == Verb::Complete { self.rest } else { self.rest.trim_end() } {
            "" => verb.name().to_owned(),
            argument => format!("{} {argument}", verb.name()),
        }
    }

    fn read(&self, verb: Verb, plan: &Plan) -> Result<Command<'a>, Refusal> {
        let argument = self.rest.trim_end();
        match (verb.entry().argument.is_empty(), argument.is_empty()) {
            _ if self.text.len() > MAX_COMMAND_BYTES => {
                return Err(format!("the command is over the limit of {MAX_COMMAND_BYTES} bytes; shorten it").into());
            }
            (true, false) => return Err(format!("`{}` takes no argument", verb.name()).into()),
            (false, true) if verb != Verb::Complete => {
                return Err(format!("missing argument; write `{}`", verb.usage()).into());
            }
            _ => {}
        }
        let one_word = || match first_word(argument) {
            (word, "") => Ok(word),
            _ => Err(format!("too many arguments; write `{}`", verb.usage())),
        };
        Ok(match verb {
            Verb::Step => Command::Step,
            Verb::Next => Command::Next,
            Verb::Finish => Command::Finish,
            Verb::Continue => Command::Continue,
            Verb::Until => Command::Until(Target::new(one_word()?, plan)?),
            Verb::Back => Command::Back,
            Verb::Break => Command::Break(breakpoint(argument, plan)?),
            Verb::Delete => Command::Delete(one_word()?),
            Verb::Breakpoints => Command::Breakpoints,
            Verb::Inspect => Command::Inspect(expression(argument)?),
            Verb::Scope => Command::Scope,
            Verb::Info => Command::Info,
            Verb::Backtrace => Command::Backtrace,
            Verb::Complete => Command::Complete(self.rest),
            Verb::Help => Command::Help,
            Verb::Quit => Command::Quit,
        })
    }
}

/// The first word of `text`, and what follows the space after it.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn breakpoint(argument: &str, plan: &Plan) -> Result<Breakpoint, Refusal> {
    let (step, rest) = first_word(argument);
    let target = Target::new(step, plan)?;
    let condition = match first_word(rest) {
        ("", _) => None,
        ("if", "") => {
            return Err(format!("the condition is empty; write `{}`", Verb::Break.usage()).into());
        }
        ("if", source) => Some(condition(source)?),
        (word, _) => {
            return Err(format!("expected `if` after the step, not {word:?}; write `{}`", Verb::Break.usage()).into());
        }
    };
    Ok(Breakpoint { target, condition })
}

fn condition(source: &str) -> Result<Condition, Refusal> {
    let expression = expression(source)?;
    // Use an open checker, which allows unknown names, so that a condition can name a loop's variable before the loop starts.
    match Checker::open(Library::Profile).check(&expression.ast().root) {
        Ok(Type::Bool | Type::Dyn) => Ok(Condition::new(source, expression)),
        Ok(other) => Err(format!("the condition must be a bool, and this one is {other}").into()),
        Err(error) => Err(format!("the condition is not valid: {}", error.message).into()),
    }
}

pub(crate) fn expression(source: &str) -> Result<Expression, Refusal> {
    if source.starts_with("${") {
        return Err("write the expression without `${` and `}`".to_owned().into());
    }
    let expression = Expression::parse(source).map_err(|refusal| format!("the expression is not valid: {refusal}"))?;
    let mut reads_secret = false;
    expression.ast().root.walk(&mut |node| {
        reads_secret |= matches!(&node.kind, ExprKind::Call { target: None, function, .. } if function == "secret");
    });
    if reads_secret {
        return Err("`secret(...)` cannot be evaluated: only the task that takes a secret ever sees it"
            .to_owned()
            .into());
    }
    Ok(expression)
}
