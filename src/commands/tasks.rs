//! `flow tasks`.

use clap::Args;
use flowstate_api::{json, pb};
use flowstate_cel::nearest;

use crate::failure::{Failure, Outcome};
use crate::flags::{CatalogFlags, Format, Output};
use crate::terminal::{self, FAINT, STRONG, SUCCESS, Safe, table};

/// List the tasks that a step can use, or the functions that an expression can
#[derive(Args)]
#[command(after_help = "\
Examples:
  flow tasks
  flow tasks http
  flow tasks --expressions")]
pub(crate) struct Tasks {
    /// Show this task's inputs and outputs
    name: Option<String>,

    /// Show the names and functions that expressions can use
    #[arg(long, conflicts_with_all = ["name", "plugin_dir", "plugin", "plugin_catalog", "mcp_config"])]
    expressions: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    catalog: CatalogFlags,
}

impl Tasks {
    pub(crate) fn run(self) -> Outcome {
        let catalog = self.catalog.catalog()?.describe();
        let task = self.name.as_deref().map(|name| find(&catalog, name)).transpose()?;
        match (self.output.format, task) {
            (Format::Text, Some(task)) => show_task(task),
            (Format::Text, None) if self.expressions => show_expressions(&catalog),
            (Format::Text, None) => show_tasks(&catalog),
            (format, Some(task)) => format.print(&json::Document::of(task)),
            (Format::Json, None) => Format::Json.print(&json::Document::of(&catalog)),
            (Format::Jsonl, None) if self.expressions => {
                catalog.cel_functions.iter().try_for_each(|function| Format::Jsonl.print(&json::Document::of(function)))
            }
            (Format::Jsonl, None) => {
                catalog.tasks.iter().try_for_each(|task| Format::Jsonl.print(&json::Document::of(task)))
            }
        }
    }
}

fn find<'a>(catalog: &'a pb::TaskCatalog, name: &str) -> Outcome<&'a pb::TaskDescription> {
    catalog.tasks.iter().find(|task| task.name == name).ok_or_else(|| {
        Failure::new(match nearest(name, catalog.tasks.iter().map(|task| task.name.as_str())) {
            Some(near) => format!("there is no task {name:?}; did you mean {near:?}?"),
            None => format!("there is no task {name:?}; `flow tasks` lists them"),
        })
    })
}

fn show_tasks(catalog: &pb::TaskCatalog) -> Outcome {
    let rows: Vec<_> = catalog.tasks.iter().map(|task| [task.name.clone(), gist(&task.summary)]).collect();
    terminal::answer(table("", &rows))?;
    terminal::tell(format_args!("\n{FAINT}`flow tasks NAME` shows a task's inputs and outputs.{FAINT:#}"));
    Ok(())
}

/// The first sentence, since a tool's description may run to paragraphs.
fn gist(summary: &str) -> String {
    let line = summary.lines().next().unwrap_or_default();
    line.split_inclusive(". ").next().unwrap_or_default().trim_end().into()
}

fn show_task(task: &pb::TaskDescription) -> Outcome {
    terminal::answer(format_args!("{STRONG}{}{STRONG:#}: {}", Safe(&task.name), Safe(&task.summary)))?;
    for (title, fields, secrets) in [("Inputs", &task.inputs, &task.secret_inputs[..]), ("Outputs", &task.outputs, &[])]
    {
        section(title, &fields.iter().map(|field| field_row(field, secrets)).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn field_row(field: &pb::TaskField, secret_inputs: &[String]) -> [String; 3] {
    let marks = [
        (field.required, "required"),
        (field.deferred, "evaluated by the task"),
        (secret_inputs.contains(&field.name), "may be a secret"),
    ];
    let marks = marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark));
    let remarks: Vec<_> = marks.chain(field.constraints.iter().map(String::as_str)).collect();
    [field.name.clone(), field.r#type.clone(), remarks.join("; ")]
}

fn show_expressions(catalog: &pb::TaskCatalog) -> Outcome {
    terminal::answer(format_args!("Expressions are CEL. They read: {}.", catalog.value_roots.join(", ")))?;
    terminal::answer(format_args!("Waits also read `{}`. Try any function with `flow eval`.", catalog.now_identifier))?;
    for library in catalog.cel_functions.chunk_by(|a, b| a.library == b.library) {
        section(&library[0].library, &library.iter().flat_map(function_rows).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// A row for each way to call `function`, with its name on the first.
fn function_rows(function: &pb::CELFunction) -> impl Iterator<Item = [String; 2]> {
    let calls = if function.r#macro { std::slice::from_ref(&function.example) } else { &function.signature };
    calls
        .iter()
        .enumerate()
        .map(|(index, call)| [if index == 0 { function.name.clone() } else { String::new() }, call.clone()])
}

fn section<const N: usize>(title: &str, rows: &[[String; N]]) -> Outcome {
    if rows.is_empty() {
        return Ok(());
    }
    terminal::answer(format_args!("\n{SUCCESS}{}:{SUCCESS:#}\n{}", Safe(title), table("  ", rows)))
}
