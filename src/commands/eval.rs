//! `flow eval`.

use std::path::Path;

use clap::Args;
use flowstate_api::{json, pb, value};
use flowstate_cel::json::{Numbers, Plain, from_json};
use flowstate_cel::{Budget, Map, Program, Value};
use flowstate_yaml::Lines;

use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit};
use crate::flags::{Format, parse_json, split_pair};

const EXPRESSION: Limit = Limit { what: "an expression", mebibytes: 1 };

/// Evaluate one CEL expression, and print its value as JSON
///
/// It has the functions and the cost limit of a workflow's expressions, and no static check. A value that
/// JSON cannot hold, such as NaN or a type, is printed tagged, as with --raw.
#[derive(Args)]
#[command(after_help = r#"Examples:
  flow eval '[3, 1, 2].sort()'
  flow eval --var 'order={"qty": 3}' 'order.qty * 2'
  flow eval -- '-7 % 3'"#)]
pub(crate) struct Eval {
    /// The expression, without `${}`; `-` is stdin
    #[arg(value_name = "EXPR", allow_negative_numbers = true)]
    expression: String,

    /// Bind a variable to a JSON value; repeat for more
    #[arg(long = "var", value_name = "NAME=JSON")]
    variables: Vec<String>,

    /// Read variables and print the result as tagged values, such as {"int64Value":"3"}
    #[arg(long)]
    raw: bool,
}

impl Eval {
    pub(crate) fn run(self) -> Outcome {
        let variables = self.variables.iter().map(|argument| self.variable(argument)).collect::<Outcome<Map>>()?;
        let result = self.program(&variables)?.eval(&variables, &mut Budget::default()).map_err(Failure::new)?;
        match Plain::of(&result).filter(|_| !self.raw) {
            Some(plain) => Format::Jsonl.print(&plain),
            None => Format::Jsonl.print(&json::Document::of(&value::to_cel_pb(&result))),
        }
    }

    fn program(&self, variables: &Map) -> Outcome<Program> {
        let source = match self.expression.as_str() {
            "-" => File::read(Path::new("-"), EXPRESSION)?.text()?.into_owned(),
            source => source.to_owned(),
        };
        let mut ast = flowstate_cel::parse(&source).map_err(|error| {
            let position = Lines::new(&source).position(error.span.start as usize);
            let advice = if source.trim_start().starts_with("${") { "; leave out the `${` and `}`" } else { "" };
            Failure::new(format!("{position}: {}{advice}", error.message))
        })?;
        ast.root.qualify(&variables.iter().filter_map(|(name, _)| name.as_str()).collect::<Vec<_>>());
        Program::new(&ast.root).map_err(Failure::new)
    }

    fn variable<'a>(&self, argument: &'a str) -> Outcome<(&'a str, Value)> {
        let (name, text) = split_pair("--var", argument)?;
        let document = parse_json(text).map_err(|fault| {
            Failure::new(format!(
                "--var {name} is not JSON ({fault}); text needs its own quotes: --var '{name}=\"text\"'"
            ))
        })?;
        if !self.raw {
            return Ok((name, from_json(&document, Numbers::AsWritten)));
        }
        let untagged = |error: String| {
            Failure::new(format!(
                "--var {name} is not a tagged value such as {{\"int64Value\":\"3\"}}, as --raw needs: {error}"
            ))
        };
        let tagged: pb::cel::Value = json::from_json(&document).map_err(|error| untagged(error.to_string()))?;
        Ok((name, value::from_cel_pb(&tagged).map_err(|error| untagged(error.to_string()))?))
    }
}
