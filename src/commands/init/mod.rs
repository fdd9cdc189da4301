//! `flow init`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use crate::failure::{Failure, Outcome};
use crate::terminal::{self, Safe, shell_word};

const WORKFLOW: &str = include_str!("workflow.yaml");
const TESTS: &str = include_str!("workflow.test.yaml");
const MAX_NAME_BYTES: usize = 128;

/// Write a small workflow and its tests, to start from
///
/// The files are workflow.yaml and workflow.test.yaml. If either exists, nothing is written.
#[derive(Args)]
pub(crate) struct Init {
    /// Where to write them; it is made if need be
    #[arg(default_value = ".", value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: PathBuf,

    /// The workflow's name [default: the directory's]
    #[arg(long)]
    name: Option<String>,
}

impl Init {
    pub(crate) fn run(self) -> Outcome {
        // Quoted, since a name such as `2027` or `true` would be no string.
        let workflow = WORKFLOW.replacen("NAME", &format!("\"{}\"", self.name()?), 1);
        let directory = if self.directory == Path::new(".") { Path::new("") } else { &self.directory };
        let files =
            [(directory.join("workflow.yaml"), workflow.as_str()), (directory.join("workflow.test.yaml"), TESTS)];
        if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
            return Err(Failure::new(format!(
                "{} exists, so nothing was written; name another directory",
                path.display()
            )));
        }
        fs::create_dir_all(directory).map_err(|error| unwritable(directory, &error))?;
        for (path, text) in &files {
            let written = fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
            written.map_err(|error| unwritable(path, &error))?;
            terminal::answer(Safe(&path.display().to_string()))?;
        }
        let [workflow, tests] = files.map(|(path, _)| shell_word(&path.display().to_string()));
        terminal::note(&format!("next: `flow test {tests}`, then `flow run local {workflow}`"));
        Ok(())
    }

    fn name(&self) -> Outcome<String> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        match &self.name {
            Some(name) if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed) => {
                Ok(name.clone())
            }
            Some(_) => Err(Failure::new(format!("--name must be 1 to {MAX_NAME_BYTES} letters, digits, `_` or `-`"))),
            None => {
                let directory = dunce::canonicalize(&self.directory).unwrap_or_else(|_| self.directory.clone());
                let folder = directory.file_name().unwrap_or_default().to_string_lossy();
                let mut name =
                    Vec::from_iter(folder.split(|c| !is_allowed(c)).filter(|word| !word.is_empty())).join("-");
                name.truncate(MAX_NAME_BYTES);
                Ok(if name.is_empty() { "workflow".into() } else { name })
            }
        }
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::new(format!("cannot write {}: {error}; name a directory that can be written", path.display()))
}
