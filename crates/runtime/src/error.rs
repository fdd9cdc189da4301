//! Why a profile cannot be loaded.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use flowstate_plugins::PluginError;
use flowstate_yaml::{Problems, Span};

use crate::secrets::VAULT_TOKEN_VARIABLE;

/// Why a profile cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file that it names cannot be read.
    #[error("cannot read {}: {source}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A file has faults.
    #[error("{}:{problems}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// Each fault, with its line and column.
        problems: Problems,
    },
    /// A file cannot be written.
    #[error("cannot write {}: {source}; check its folder and the free space", path.display())]
    Unwritable {
        /// The file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// The configuration contradicts itself, or cannot take an edit. The text says why, and what to do.
    #[error("{0}")]
    Unusable(String),
    /// A setting cannot be used.
    #[error("{setting}: {reason}")]
    Setting {
        /// Which.
        setting: Setting,
        /// Why, and what to do.
        reason: String,
    },
    /// Vault has no way to log in.
    #[error("secrets.vault has no token; put one in {VAULT_TOKEN_VARIABLE}, or give `token_file` or `kubernetes_role`")]
    NoVaultLogin,
    /// The plugins did not start.
    #[error(transparent)]
    Plugins(#[from] PluginError),
    /// An MCP server's tasks would have the names of a plugin's.
    #[error("{}: the server {name:?} has the name of a plugin; rename the server", path.display())]
    ServerNamedAsPlugin {
        /// The MCP configuration.
        path: PathBuf,
        /// The server.
        name: String,
    },
    /// The operating system refused a thread.
    #[error("cannot start a thread: {0}; close other programs, or raise the limit on processes")]
    NoThread(io::Error),
}

/// A part of a profile. It displays as its key in the configuration file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// `secrets.env`.
    EnvSecrets,
    /// `secrets.file`.
    DirSecrets,
    /// `secrets.command`.
    CommandSecrets,
    /// `secrets.vault.addr`.
    VaultAddress,
    /// The rest of `secrets.vault`.
    VaultSecrets,
    /// `plugins`.
    Plugins,
}

impl Setting {
    pub(crate) fn refused(self, reason: impl ToString) -> Error {
        Error::Setting { setting: self, reason: reason.to_string() }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EnvSecrets => "secrets.env",
            Self::DirSecrets => "secrets.file",
            Self::CommandSecrets => "secrets.command",
            Self::VaultAddress => "secrets.vault.addr",
            Self::VaultSecrets => "secrets.vault",
            Self::Plugins => "plugins",
        })
    }
}

impl Error {
    pub(crate) fn in_toml(path: &Path, text: &str, error: &toml::de::Error) -> Self {
        let span = error.span().unwrap_or_default();
        let message = format!("{}{}", error.message(), example(line_at(text, span.start).1));
        let fault = flowstate_yaml::Error { message, span: Span::from(span) };
        Self::Invalid { path: path.into(), problems: Problems::locate(text, vec![fault]) }
    }

    /// As [`Self::in_toml`], but quotes nothing: the line, and the parser's message, could hold a secret.
    pub(crate) fn in_secrets(path: &Path, text: &str, error: &toml::de::Error) -> Self {
        let (number, line) = line_at(text, error.span().unwrap_or_default().start);
        Self::Unusable(format!(
            "{}: line {number} must be NAME = \"value\", with a new name{}. Mend it, or delete the file and set the secrets again",
            path.display(),
            example(line)
        ))
    }
}

/// The number and the text of the line that holds the byte at `offset`.
fn line_at(text: &str, offset: usize) -> (usize, &str) {
    let number = text[..text.floor_char_boundary(offset)].matches('\n').count();
    (number + 1, text.lines().nth(number).unwrap_or_default())
}

/// How to write what a faulty line seems to be about. The parser's messages say only what it expected.
fn example(line: &str) -> &'static str {
    let (key, value) = line.split_once('=').unwrap_or_default();
    match key.trim() {
        _ if line.starts_with("```") => "; this is a Markdown code fence, so remove the ``` lines",
        _ if line.contains('\u{a0}') => "; this line has a no-break space (U+00A0), so replace that with a plain space",
        _ if value.contains('\\') => "; put a path with backslashes in single quotes",
        "egress" => r#"; write egress = "none", "public" or "public_and_loopback", or egress.policy = "egress.yaml""#,
        "retention" => r#"; write retention = "30d" at the top of the file, above any [section]"#,
        "secrets.env" => r#"; write secrets.env.names = ["API_TOKEN"]"#,
        "secrets.file" => r#"; write secrets.file.dir = "keys""#,
        "plugins" => r#"; write plugins.dirs = ["plugins"]"#,
        _ if value.trim().parse::<bool>().is_ok() => "",
        _ if value.trim().starts_with(|first: char| first.is_alphabetic() || "~./".contains(first)) => {
            "; put text in quotes"
        }
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_in_the_secrets_names_its_line_and_quotes_nothing() {
        for (line, cause) in [("B = hunter2", "put text in quotes"), ("B\u{a0}= 'hunter2'", "no-break space")] {
            let text = format!("A = 'x'\r\n{line}\r\n");
            let error = toml::from_str::<toml::Table>(&text).unwrap_err();
            let message = Error::in_secrets("secrets.toml".as_ref(), &text, &error).to_string();
            assert!(message.contains("line 2") && message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
