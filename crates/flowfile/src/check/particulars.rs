//! What the schemas of `llm`, `agent`, `tool`, `exec` and `state` cannot say of their inputs.

use flowstate_cel::{Type, Value};
use flowstate_engine::catalog::{AGENT, AnswerSchema, LLM, TOOL};
use flowstate_yaml::{Span, quote};

use super::Checker;
use crate::finding::{Advice, Code, Finding};
use crate::slot::{Form, Slot, Term};
use crate::syntax::Slots;

impl Checker<'_> {
    /// Checks the `inputs` of `task`, which is written at `key`. Gives the type of its `json`, if a `schema` says.
    pub(super) fn particulars(&mut self, task: &str, key: Span, inputs: &Slots) -> Option<Type> {
        let input = |name: &str| inputs.iter().find(|input| input.name == name).map(|input| &input.value);
        match task {
            LLM | AGENT => {
                if task == LLM {
                    self.exactly_one(task, key, inputs, &["prompt", "messages"]);
                }
                let lists = ["tools", "approve_tools"].into_iter().filter_map(input);
                lists.flat_map(items).for_each(|pattern| self.tool_pattern(pattern));
                return self.answer_type(input("schema"), input("record"));
            }
            TOOL => input("name").into_iter().for_each(|name| self.tool_pattern(&name.term)),
            "exec" => self.command(input("argv"), input("dir")),
            "state" => {
                self.exactly_one(task, key, inputs, &["get", "set", "delete"]);
                for (name, owners) in
                    [("value", &["set"][..]), ("default", &["get"]), ("if_version", &["set", "delete"])]
                {
                    if let Some(slot) = input(name).filter(|_| owners.iter().all(|owner| input(owner).is_none())) {
                        let message = format!("`{name}` goes with `{}`; remove it", owners.join("` or `"));
                        self.report(Finding::new(slot.span(), message));
                    }
                }
                if input("set").is_some() && input("value").is_none() {
                    self.report(Finding::new(key, "`set` names a key; add the `value` to keep under it"));
                }
                ["set", "value"]
                    .into_iter()
                    .filter_map(input)
                    .for_each(|slot| self.sensitive_prompt(slot, "what `state` keeps"));
            }
            _ => {}
        }
        None
    }

    fn exactly_one(&mut self, task: &str, key: Span, inputs: &Slots, names: &[&str]) {
        if inputs.iter().filter(|input| names.contains(&input.name)).count() != 1 {
            self.report(Finding::new(key, format!("`{task}` takes exactly one of `{}`", names.join("`, `"))));
        }
    }

    fn answer_type(&mut self, schema: Option<&Slot>, record: Option<&Slot>) -> Option<Type> {
        if let Some(Value::Bytes(record)) = record.and_then(Slot::literal) {
            // A fault of a type is reported where it is declared.
            return AnswerSchema::of_record(&record).ok().map(|schema| schema.static_type());
        }
        let prepared = AnswerSchema::of_json(&schema?.literal()?);
        let span = schema?.span();
        let report = |fault| self.report(Finding::new(span, format!("`schema` cannot be used: {fault}")));
        prepared.map_err(report).ok().map(|schema| schema.static_type())
    }

    fn tool_pattern(&mut self, term: &Term) {
        let Form::Scalar(Value::String(pattern)) = &term.form else { return };
        if self.catalog.tools(pattern).next().is_some() {
            return;
        }
        let known = self.catalog.tasks().filter(|task| task.tool.is_some()).map(|task| task.name.as_str());
        let advice = Advice::new(pattern, "tools", known.clone());
        let remedy = match (self.catalog.absence(pattern), known.count()) {
            (Some(reason), _) => reason.into(),
            _ if !pattern.contains('.') => "write `SERVER.TOOL`, or `SERVER.*` for all of a server's".into(),
            (_, 0) => "a person adds an MCP server with `flow tools add`".into(),
            _ => advice.to_string(),
        };
        let message = format!("no MCP tool is {}; {remedy}", quote(pattern));
        self.report(
            Finding::new(term.span, message)
                .code(Code::UnknownTask)
                .value(&**pattern)
                .edit(advice.edit(term.span))
                .guess_if(true),
        );
    }

    fn command(&mut self, argv: Option<&Slot>, dir: Option<&Slot>) {
        if let Some(Term { span, form: Form::Scalar(Value::String(program)) }) =
            argv.and_then(|argv| items(argv).first())
            && program.contains(['/', ' '])
        {
            let message = "`argv` starts with a program's bare name, and each argument is an item of its own, as in `[git, status]`";
            self.report(Finding::new(*span, message).code(Code::ConstraintViolation));
        }
        if let Some(Term { span, form: Form::Scalar(Value::String(path)) }) = dir.map(|dir| &dir.term)
            && !path.starts_with('/')
            // The step may run on Windows, wherever it is checked.
&& !matches!(path.as_bytes(), [_, b':', b'\\' | b'/', ..] | [b'\\', b'\\', ..])
        {
            let message = "`dir` must be an absolute path, with no `~`";
            self.report(Finding::new(*span, message).code(Code::ConstraintViolation));
        }
    }
}

fn items<'s, 'a>(slot: &'s Slot<'a>) -> &'s [Term<'a>] {
    if let Form::List(items) = &slot.term.form { items } else { &[] }
}
