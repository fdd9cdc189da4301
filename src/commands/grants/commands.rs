//! `flow allow --command` and `flow revoke --command`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_runtime::{CommandEntry, Parsed, Variable, Words};

use crate::failure::{Failure, Outcome};
use crate::flags::Grantees;
use crate::terminal::{self, Safe};

#[derive(Args)]
#[command(next_help_heading = "Commands of exec steps")]
pub(super) struct CommandFlags {
    /// Let `exec` steps run this program, with any arguments that follow these, as in 'git status'
    #[arg(long, value_name = "WORDS", num_args = 1.., conflicts_with_all = ["hosts", "method", "rate", "private", "run"])]
    command: Vec<String>,

    /// A directory that it may run in, or below; repeat for more [default: this one]
    #[arg(long = "in", value_name = "DIR", value_hint = ValueHint::DirPath, requires = "command")]
    roots: Vec<PathBuf>,

    /// A variable that a step may set for it; repeat for more
    #[arg(long, value_name = "NAME", requires = "command")]
    env: Vec<Variable>,

    /// Do not ask
    #[arg(long, short, requires = "command")]
    yes: bool,
}

impl CommandFlags {
    pub(super) fn are_given(&self) -> bool {
        !self.command.is_empty()
    }

    pub(super) fn allow(&self, grantees: &Grantees) -> Outcome {
        let words = words(&self.command)?;
        let name = &words.0[0];
        let program = which::which(name).ok().and_then(|found| std::path::absolute(found).ok());
        let program =
            program.ok_or_else(|| Failure::new(format!("there is no program {name} on PATH; install it first")))?;
        let here = [PathBuf::from(".")];
        let roots = if self.roots.is_empty() { &here[..] } else { &self.roots }.iter().map(|root| {
            let found = dunce::canonicalize(root).ok().filter(|found| found.is_dir() && found.to_str().is_some());
            found.ok_or_else(|| Failure::new(format!("--in {}: there is no such directory", root.display())))
        });
        let roots = roots.collect::<Outcome<Vec<_>>>()?;
        let places = Vec::from_iter(roots.iter().map(|root| root.display().to_string())).join(", ");
        let grant = format!("`{words}`, with any further arguments, in {places} for {}", grantees.listed());

        terminal::warn(&format!(
            "a command has all the rights of your account. Whatever the directory, {} can read and change your files, reach any host, \
and change these permissions, if its arguments or the files that it reads tell it to",
            program.display()
        ));
        if !self.yes && terminal::can_ask() {
            terminal::ask(&format!("Allow {}? [y/N]", Safe(&grant)));
            if !matches!(terminal::read_reply().as_str(), "y" | "yes") {
                return Err(Failure::new("nothing was allowed"));
            }
        }
        let path = super::shell_path();
        let entry = CommandEntry { program, roots, env: self.env.iter().cloned().map(Parsed).collect(), path };
        let mut editor = grantees.config.edit()?;
        grantees.profiles().iter().for_each(|profile| editor.allow_command(profile, &words, &entry));
        editor.save()?;
        terminal::answer(Safe(&format!("allowed {grant}")))
    }
}

pub(super) fn revoke(command: &[String], grantees: &Grantees) -> Outcome {
    let words = words(command)?;
    let mut editor = grantees.config.edit()?;
    let mut is_changed = false;
    for profile in grantees.profiles() {
        let granted = editor.config().profile(&profile).commands;
        if let Some(Parsed(wider)) = granted.keys().find(|it| it.0 != words && words.0.starts_with(&it.0.0)) {
            return Err(Failure::new(format!(
                "the profile `{profile}` may run all of `{wider}`, so nothing changed; revoke that"
            )));
        }
        is_changed |= editor.revoke_command(&profile, &words);
    }
    if !is_changed {
        return Err(Failure::new(format!(
            "`{words}` was not allowed for {}; `flow permissions` lists what is",
            grantees.listed()
        )));
    }
    editor.save()?;
    terminal::answer(Safe(&format!("revoked `{words}` for {}", grantees.listed())))
}

/// One value is split as a shell would split it.
fn words(values: &[String]) -> Outcome<Words> {
    let text = match values {
        // On Windows a backslash is part of a path. Inside single quotes it is kept anyway.
        [one] if cfg!(windows) && !one.contains('\'') => one.replace('\\', r"\\"),
        [one] => one.clone(),
        _ => Words(values.into()).to_string(),
    };
    text.parse().map_err(|why| Failure::new(format!("--command: {why}")))
}
