//! Fills in `${NAME}` in the values of a configuration, as agent hosts do.

use std::path::{MAIN_SEPARATOR_STR, Path};

use flowstate_api::Refusal;
use flowstate_yaml::{Kind, Node};

/// Gives the value of a variable of this process.
pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Far more than a system passes to a program in one argument.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// The folders of a workspace in which hosts keep their files.
const HOST_FOLDERS: [&str; 7] = [".vscode", ".cursor", ".gemini", ".roo", ".zed", ".amazonq", ".kiro/settings"];

/// What the values of one file can name.
pub(super) struct Variables<'a> {
    pub(super) lookup: Lookup<'a>,
    workspace: &'a Path,
    /// The file's `inputs`: what VS Code would ask its user for.
    inputs: &'a [Node],
}

impl<'a> Variables<'a> {
    /// For the file `root`, which is in `folder`.
    pub(super) fn new(root: &'a Node, folder: &'a Path, lookup: Lookup<'a>) -> Self {
        let host_folder = HOST_FOLDERS.into_iter().find(|name| folder.ends_with(name));
        let workspace = host_folder.and_then(|name| folder.ancestors().nth(name.split('/').count()));
        let inputs = root.get("inputs").and_then(Node::as_list).unwrap_or_default();
        Self { lookup, workspace: workspace.unwrap_or(folder), inputs }
    }

    /// Reads `${NAME}`, `${env:NAME}`, `${input:ID}` and `${NAME:-default}`. A `$${` is a plain `${`.
    pub(super) fn expand(&self, mut text: &str) -> Result<String, Refusal> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                text = after;
                continue;
            }
            let (inside, rest) = after.split_once('}').ok_or("a `${` is never closed; write `$${` for plain text")?;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
            let value = self.get(name).filter(|value| !value.is_empty() || default.is_none());
            expanded.push_str(value.as_deref().or(default).ok_or_else(|| unset(name))?);
            if expanded.len() > MAX_EXPANDED_BYTES {
                let fault =
                    format!("with its variables filled in, this is over {MAX_EXPANDED_BYTES} bytes; shorten it");
                return Err(fault.into());
            }
            text = rest;
        }
        Ok(expanded + text)
    }

    /// The values of the inputs that are declared as passwords.
    pub(super) fn passwords(&self) -> impl Iterator<Item = String> {
        let is_password = |input: &&Node| input.get("password").is_some_and(|it| matches!(it.kind, Kind::Bool(true)));
        self.inputs.iter().filter(is_password).filter_map(|input| self.input(input.get("id")?.as_str()?))
    }

    fn get(&self, name: &str) -> Option<String> {
        match name.split_once(':') {
            Some(("env", name)) => (self.lookup)(name),
            Some(("input", id)) => self.input(id),
            _ => (self.lookup)(name).or_else(|| self.of_host(name)),
        }
    }

    fn input(&self, id: &str) -> Option<String> {
        (self.lookup)(&variable_of_input(id)).or_else(|| {
            let declared = self.inputs.iter().find(|input| input.get("id").and_then(Node::as_str) == Some(id))?;
            declared.get("default")?.as_str().map(Into::into)
        })
    }

    fn of_host(&self, name: &str) -> Option<String> {
        match name {
            "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" => self.workspace.to_str().map(Into::into),
            "workspaceFolderBasename" => self.workspace.file_name()?.to_str().map(Into::into),
            "userHome" => (self.lookup)("HOME").or_else(|| (self.lookup)("USERPROFILE")),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.into()),
            _ => None,
        }
    }
}

fn variable_of_input(id: &str) -> String {
    format!("FLOWSTATE_MCP_INPUT_{}", id.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

fn unset(name: &str) -> String {
    if let Some(id) = name.strip_prefix("input:") {
        return format!("the input {id:?} has no value; set the variable {}", variable_of_input(id));
    }
    let name = name.strip_prefix("env:").unwrap_or(name);
    format!("the variable {name:?} is not set; set it, write `${{NAME:-default}}`, or `$${{` for plain text")
}
