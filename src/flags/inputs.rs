//! `--input` and `--input-file`: the values that a run starts with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_api::pb;
use flowstate_cel::Map;
use flowstate_engine::inputs;

use super::{parse_json, split_pair};
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit};

/// A workflow and its inputs are bounded in binary form; this leaves room for indentation and for UTF-16.
const INPUT_FILE: Limit = Limit { what: "an input file", mebibytes: 32 };

#[derive(Args)]
#[command(next_help_heading = "Inputs")]
pub(crate) struct Inputs {
    /// Set one input; repeat for more
    ///
    /// The value is read as the type that is declared for it: text as it is, a number, true or false, or
    /// JSON for a list or a struct. It wins over --input-file.
    #[arg(long, value_name = "NAME=VALUE")]
    input: Vec<String>,

    /// Take inputs from a file that holds one JSON object; `-` is stdin
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    input_file: Option<PathBuf>,
}

impl Inputs {
    pub(crate) fn are_given(&self) -> bool {
        !self.input.is_empty() || self.input_file.is_some()
    }

    /// The values given, read by the types that `workflow` declares.
    pub(crate) fn values(&self, workflow: &pb::Workflow) -> Outcome<Map> {
        let mut values = inputs::from_json(&self.file()?);
        for (name, text) in self.texts()? {
            values.insert(name, inputs::from_text(workflow, name, text)?);
        }
        Ok(values)
    }

    /// What `--input-file` holds.
    pub(crate) fn file(&self) -> Outcome<serde_json::Map<String, serde_json::Value>> {
        self.input_file.as_deref().map_or_else(|| Ok(Default::default()), read_object)
    }

    /// What `--input` says. The last of a name wins, whatever the earlier ones hold.
    pub(crate) fn texts(&self) -> Outcome<BTreeMap<&str, &str>> {
        self.input.iter().map(|argument| split_pair("--input", argument)).collect()
    }
}

fn read_object(path: &Path) -> Outcome<serde_json::Map<String, serde_json::Value>> {
    let file = File::read(path, INPUT_FILE)?;
    let fault = match parse_json(&file.text()?) {
        Ok(serde_json::Value::Object(object)) => return Ok(object),
        Ok(_) => "this JSON is not an object".into(),
        Err(fault) => format!("not valid JSON ({fault})"),
    };
    Err(Failure::new(format!(
        "{}: {fault}; an input file holds one object, such as {{\"name\": \"value\"}}",
        file.name
    )))
}
