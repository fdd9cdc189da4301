//! A directory to run `flow` in, and ways to read what it did.

mod agent;
mod echo;
mod server;
pub(crate) mod telemetry;
mod web;

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) use self::agent::{Agent, Era};
pub(crate) use self::echo::{Echo, encodings};
pub(crate) use self::server::Server;
pub(crate) use self::web::Web;

/// Turns a hang into a failure. No test measures time.
const PATIENCE: Duration = Duration::from_secs(120);

/// The variable that decides where the user's configuration is, and the folder under it.
const CONFIG_VARIABLE: &str = if cfg!(windows) {
    "APPDATA"
} else if cfg!(target_os = "macos") {
    "HOME"
} else {
    "XDG_CONFIG_HOME"
};
const CONFIG_FOLDER: &str = if cfg!(target_os = "macos") { "Library/Application Support/" } else { "" };

pub(crate) const LOOPBACK_POLICY: &str = "egress:\n  allow_loopback: true\n";

pub(crate) const DOUBLE: &str = "\
edition: v2026.3
name: double
inputs:
  n: {type: int, default: 21}
steps:
  - id: twice
    value: ${inputs.n * 2}
outputs:
  result:
    value: ${steps.twice.value}
";

/// Has one fault, at 5:5: an unknown key, and no unknown task, because `logg` is near `loop` too.
pub(crate) const MISSPELT: &str = "\
edition: v2026.3
name: misspelt
steps:
  - id: say
    logg:
      message: hello
";

/// A Flowfile named `sample` with this text after its name.
pub(crate) fn flowfile(rest: &str) -> String {
    format!("edition: v2026.3\nname: sample\n{}", rest.trim_start_matches('\n'))
}

/// A Flowfile that fetches `url` once, and gives the body.
pub(crate) fn fetch(url: &str) -> String {
    flowfile(&format!(
        "steps:\n  - id: get\n    http:\n      url: {url}\noutputs:\n  body:\n    value: ${{steps.get.body}}\n"
    ))
}

/// `text` as editors on Windows save it: with a byte order mark, with CRLF, and in UTF-16.
pub(crate) fn as_saved(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    [marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
}

/// A program that `outside/install` installed, such as `node`, with the others on its PATH.
pub(crate) fn outside(program: &str) -> Command {
    let bin = repository("target/outside/env/bin");
    assert!(bin.is_dir(), "run outside/install first");
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = [bin, repository("outside/node_modules/.bin")].into_iter().chain(env::split_paths(&inherited));
    let mut command = Command::new(program);
    command.env("PATH", env::join_paths(path).unwrap());
    command
}

/// A path in this checkout.
pub(crate) fn repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The text of each fenced block of `language` in `markdown`.
pub(crate) fn code_blocks<'a>(markdown: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    markdown.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

pub(crate) struct Project {
    folder: TempDir,
    /// A `flow` other than the one that was built, and the `PATH` that it gets.
    installed: Option<(OsString, OsString)>,
}

impl Project {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), installed: None }
    }

    /// A project whose commands start `flow`, with this `PATH`.
    #[cfg(unix)]
    pub(crate) fn using(flow: OsString, path: OsString) -> Self {
        Self { installed: Some((flow, path)), ..Self::new() }
    }

    /// A project whose `w.yaml` is `source`.
    pub(crate) fn with(source: impl AsRef<[u8]>) -> Self {
        let project = Self::new();
        project.write("w.yaml", source);
        project
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Where its commands keep durable runs.
    pub(crate) fn store(&self) -> PathBuf {
        self.path(".store/flowstate.db")
    }

    /// Every byte of the store and of its write-ahead log.
    pub(crate) fn stored_bytes(&self) -> Vec<u8> {
        let files = walkdir::WalkDir::new(self.path(".store")).into_iter().map(Result::unwrap);
        files.filter(|file| file.file_type().is_file()).flat_map(|file| fs::read(file.path()).unwrap()).collect()
    }

    /// What a command that uses the store says first.
    pub(crate) fn store_line(&self) -> String {
        format!("store: {}\n", self.store().display())
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Writes the default configuration file.
    pub(crate) fn configure(&self, text: &str) -> &Self {
        self.write(&format!(".home/{CONFIG_FOLDER}flowstate/config.toml"), text)
    }

    /// The file of this name beside the default configuration.
    pub(crate) fn beside_config(&self, name: &str) -> PathBuf {
        self.path(&format!(".home/{CONFIG_FOLDER}flowstate/{name}"))
    }

    /// Writes a shell script as the program `bin/NAME`.
    pub(crate) fn program(&self, name: &str, script: &str) {
        let path = format!("bin/{name}");
        self.write(&path, format!("#!/bin/sh\n{script}\n"));
        assert!(Command::new("chmod").arg("+x").arg(self.path(&path)).status().unwrap().success());
    }

    /// `flow` with these arguments, three pipes, and none of the developer's settings.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(
            self.installed.as_ref().map_or(env!("CARGO_BIN_EXE_flow").as_ref(), |(flow, _)| flow.as_os_str()),
        );
        command.envs(self.installed.iter().map(|(_, path)| ("PATH", path)));
        command.args(arguments).current_dir(self.folder.path());
        for (name, _) in env::vars_os() {
            if name.to_str().is_some_and(|name| {
                name.starts_with("FLOWSTATE_") || name.starts_with("TEMPORAL_") || name.contains("COLOR")
            }) {
                command.env_remove(name);
            }
        }
        command.env("FLOWSTATE_DB", self.store()).env(CONFIG_VARIABLE, self.path(".home"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn flow(&self, arguments: &[&str]) -> Ran {
        self.pipe("", arguments)
    }

    pub(crate) fn pipe(&self, stdin: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        // A command may refuse its input before it has read it all.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
        child.wait_with_output().unwrap().into()
    }

    pub(crate) fn flow_with(&self, variable: (&str, &str), arguments: &[&str]) -> Ran {
        self.command(arguments).env(variable.0, variable.1).output().unwrap().into()
    }

    /// `flow run local w.yaml` with these flags.
    pub(crate) fn run(&self, flags: &[&str]) -> Ran {
        self.flow(&[&["run", "local", "w.yaml"], flags].concat())
    }
}

/// What a command did.
#[derive(Debug, PartialEq)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The declared outputs of a run that completed.
    #[track_caller]
    pub(crate) fn outputs(self) -> Value {
        self.exits(0).json()["runOutputs"].take()
    }

    /// Checks for exit 1, no answer, and a reason that has each of `words`.
    #[track_caller]
    pub(crate) fn refuses(self, words: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(1), ""), "{self:#?}");
        assert_mentions(&self.stderr, words);
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

/// Waits until `holds` does.
#[track_caller]
pub(crate) fn eventually(holds: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came to pass");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A process that does not outlive its test.
pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The lines of a stream, as they come.
pub(crate) struct Lines(mpsc::Receiver<String>);

impl Lines {
    pub(crate) fn of(stream: impl Read + Send + 'static) -> Self {
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(stream).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self(lines)
    }

    /// The next line, or nothing at the stream's end.
    #[track_caller]
    pub(crate) fn next(&self) -> Option<String> {
        let line = self.0.recv_timeout(PATIENCE);
        assert_ne!(line, Err(mpsc::RecvTimeoutError::Timeout), "the process hangs");
        line.ok()
    }

    /// Reads up to the first line that has `words`, and gives all that it read.
    #[track_caller]
    pub(crate) fn until(&self, words: &str) -> String {
        let mut seen = String::new();
        while !seen.contains(words) {
            seen += &self.next().unwrap_or_else(|| panic!("the stream ended without {words:?}:\n{seen}"));
            seen.push('\n');
        }
        seen
    }

    pub(crate) fn rest(&self) -> String {
        std::iter::from_fn(|| self.next()).map(|line| line + "\n").collect()
    }
}
