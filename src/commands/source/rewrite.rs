//! What `flow fmt` and `flow fix` share: their flags, and reading and replacing files.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, ValueHint};
use flowstate_flowfile::{NoCalls, Resolver};
use flowstate_yaml::encode_like;

use crate::failure::{Failure, Outcome};
use crate::files::{Disk, FLOWFILE, File, Limit, Search, TEST_FILE, is_stdin, is_test_file};
use crate::flags::{Format, Output};
use crate::terminal;

#[derive(Args)]
pub(super) struct RewriteFlags {
    /// Files, and directories to search; a lone `-` reads stdin and prints the result
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// Write nothing, and exit 1 if a file would change
    #[arg(long)]
    pub(super) check: bool,

    /// Print the result for one file, and leave the file alone
    #[arg(long, conflicts_with = "check")]
    stdout: bool,

    #[command(flatten)]
    pub(super) output: Output,
}

/// A file as it was read.
pub(super) struct Original {
    pub(super) path: PathBuf,
    pub(super) name: String,
    /// Its bytes and its text, or why it cannot be read.
    pub(super) contents: Result<(Vec<u8>, String), String>,
}

impl Original {
    fn limit(&self) -> Limit {
        if is_test_file(&self.path) { TEST_FILE } else { FLOWFILE }
    }

    fn read(path: PathBuf) -> Self {
        let mut original = Self { name: path.display().to_string(), path, contents: Err(String::new()) };
        let contents = File::read(&original.path, original.limit());
        original.contents = contents
            .and_then(|file| Ok((file.text()?.into_owned(), file.bytes)))
            .map(|(text, bytes)| (bytes, text))
            .map_err(Failure::reason);
        original
    }

    pub(super) fn resolver(&self) -> &'static dyn Resolver {
        if is_stdin(&self.path) { &NoCalls } else { &Disk }
    }
}

impl RewriteFlags {
    fn prints(&self) -> bool {
        self.stdout || (!self.check && self.paths.iter().any(|path| is_stdin(path)))
    }

    pub(super) fn read(&self, verbose: bool) -> Outcome<Vec<Original>> {
        let usage = |message| Err(Failure::Usage(clap::Error::raw(ErrorKind::ArgumentConflict, message)));
        if self.prints() && self.output.format != Format::Text {
            return usage("the file's text takes all of stdout; leave out --output");
        }
        let paths = Search::files(&self.paths, verbose)?;
        if self.prints() && paths.len() > 1 {
            return usage("--stdout prints one file; name only one");
        }
        Ok(paths.into_iter().map(Original::read).collect())
    }

    /// Prints `text` or puts it in place of the file, as the flags say. It keeps the file's encoding.
    pub(super) fn write(&self, original: &Original, text: &str) -> Result<(), String> {
        let (bytes, old) = original.contents.as_ref().map_err(Clone::clone)?;
        if self.prints() {
            return terminal::answer_file(text, &encode_like(text, bytes)).map_err(Failure::reason);
        }
        if self.check || text == old {
            return Ok(());
        }
        if !original.path.is_file() {
            return Err("it is not a regular file; use --stdout".into());
        }
        if File::open(&original.path, original.limit()).map_err(Failure::reason)?.bytes != *bytes {
            return Err("it was saved by another program meanwhile; run this again".into());
        }
        flowstate_runtime::replace_file(&original.path, encode_like(text, bytes)).map_err(|error| error.to_string())
    }

    /// Writes lines of the report, to stderr if stdout has the file.
    pub(super) fn say(&self, lines: impl IntoIterator<Item = String>) -> Outcome {
        for line in lines {
            if self.prints() { terminal::tell(line) } else { terminal::answer(line)? }
        }
        Ok(())
    }

    /// Whether to say what became of each file. Under `--stdout` the text shows that.
    pub(super) fn narrates(&self) -> bool {
        !self.prints()
    }
}
