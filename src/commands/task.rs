//! `flow task run`.

use clap::{Args, Subcommand};
use flowstate_api::pb;
use flowstate_cel::Map;
use flowstate_engine::{Catalog, FieldType, Origin, Plan, Run, TaskSchema};
use flowstate_flowfile::NoCalls;
use flowstate_rehearse::LocalRun;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::flags::{IdentityFlags, Inputs, Output, Policy, View, parse_json};
use crate::{runtime, terminal};

/// Try one task, with no workflow
#[derive(Args)]
pub(crate) struct Task {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    Run(RunTask),
}

/// Run one task here and now, as the only step of a local run
///
/// It has real effects, under the same policies and retries as any step. A value that starts with `${` and ends with
/// `}` is read as in a Flowfile, so it may be an expression or a secret; any other is taken as it is.
#[derive(Args)]
#[command(after_help = r#"Examples:
  flow task run log --input message=hello
  flow task run http --input url=https://example.com --input 'bearer=${secret("env:TOKEN")}' --secret-env TOKEN
  flow task run files.list_directory --input path=. --mcp-config servers.json"#)]
struct RunTask {
    /// The task, as `flow tasks` lists it
    name: String,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    policy: Policy,

    #[command(flatten)]
    view: View,

    #[command(flatten)]
    identity: IdentityFlags,
}

impl Task {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        let Verb::Run(command) = self.verb;
        let tasks = command.policy.start_local()?.tasks();
        let disclosure = command.view.reveal.disclosure();
        let run = runtime::block_on(async {
            let catalog = tasks.get().catalogs().for_files(&[command.name.as_bytes()]).await;
            let plan = Plan::new(&command.workflow(&catalog)?, &catalog)?;
            let run = Run::new(plan, &Map::default(), Origin::local(command.identity.identity()?))?;
            let driver = LocalRun { tasks, timeout: None, cancel: runtime::cancel_on_interrupt()?, disclosure };
            Ok(driver.drive(run, |progress| terminal::show_progress(&progress, verbose)).await)
        })?;
        terminal::show_run(&command.name, &run.response(disclosure), command.output.format, &command.view)
    }
}

impl RunTask {
    /// Writes the step as a Flowfile, so that it is checked as any other is.
    fn workflow(&self, catalog: &Catalog) -> Outcome<pb::Workflow> {
        let unknown = || Failure::new(format!("there is no task {:?}; {}", self.name, catalog.advice(&self.name)));
        let schema = catalog.task(&self.name).ok_or_else(unknown)?;
        let mut inputs = self.inputs.file()?;
        for (name, text) in self.inputs.texts()? {
            inputs.insert(name.into(), read(schema, name, text)?);
        }
        let step = json!({"id": self.name.replace(['.', '-'], "_"), &self.name: escaped(inputs.into())});
        let source = json!({"edition": flowstate_flowfile::EDITION, "name": "task", "steps": [step]}).to_string();
        // JSON lets characters stand that YAML takes only as escapes.
        let source = terminal::safe_json(&source).replace('\u{fffe}', r"\ufffe").replace('\u{ffff}', r"\uffff");
        flowstate_flowfile::compile("", source.as_bytes(), catalog, &NoCalls)
            .map_err(|faults| Failure::Refused(faults.iter().map(|fault| fault.message.clone()).collect()))
    }
}

fn is_expression(text: &str) -> bool {
    text.starts_with("${") && text.ends_with('}')
}

/// Reads `text` as the type of the input `name`. An input of any type is JSON if it can be, and else text.
fn read(schema: &TaskSchema, name: &str, text: &str) -> Outcome<Value> {
    match schema.input(name).map_or(&FieldType::Any, |input| &input.ty) {
        _ if is_expression(text) => Ok(text.into()),
        FieldType::String | FieldType::Enum(_) => Ok(text.into()),
        FieldType::Any => Ok(parse_json(text).unwrap_or_else(|_| text.into())),
        FieldType::Bytes => Ok(format!("${{bytes({})}}", flowstate_cel::Value::from(text)).into()),
        FieldType::Bool if matches!(text.trim(), "true" | "True" | "TRUE" | "t" | "T" | "1") => Ok(true.into()),
        FieldType::Bool if matches!(text.trim(), "false" | "False" | "FALSE" | "f" | "F" | "0") => Ok(false.into()),
        ty => {
            parse_json(text).map_err(|fault| Failure::new(format!("--input {name}: write its {ty} as JSON ({fault})")))
        }
    }
}

/// Keeps a `${` inside other text from starting an expression, and a double from being read as YAML would read it.
fn escaped(value: Value) -> Value {
    match value {
        Value::String(text) if !is_expression(&text) => text.replace("${", "$${").into(),
        // To YAML `1e-7` is text.
        Value::Number(number) if number.is_f64() && number.to_string().contains('e') => format!("${{{number}}}").into(),
        Value::Array(items) => items.into_iter().map(escaped).collect(),
        Value::Object(entries) => entries.into_iter().map(|(key, entry)| (key, escaped(entry))).collect(),
        other => other,
    }
}
