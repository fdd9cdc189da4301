//! The flags of every command that serves HTTP: where it listens, its TLS, and its logs.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};
use flowstate_server::{Address, LogFormat, SetupError, Telemetry, Tls, Transport};

use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit, follow};
use crate::terminal::{self, Background, safe_json};

const PEM_FILE: Limit = Limit { what: "a certificate or key file", mebibytes: 1 };

/// Reads the address that `source`, a flag or a variable, gives.
pub(crate) fn listen_address(source: &str, text: &str) -> Outcome<Address> {
    text.parse().map_err(|fault| Failure::new(format!("{source} {text:?} cannot be listened on: {fault}")))
}

#[derive(Args)]
#[command(next_help_heading = "TLS (needed off loopback)")]
pub(crate) struct TlsFlags {
    /// The server's certificate in PEM form, followed by any intermediates
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_key_file")]
    tls_cert_file: Option<PathBuf>,

    /// Its private key in PEM form
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_cert_file")]
    tls_key_file: Option<PathBuf>,

    /// Serve plain HTTP, because a proxy in front ends TLS
    #[arg(long, conflicts_with = "tls_cert_file")]
    tls_terminated_upstream: bool,
}

impl TlsFlags {
    /// Its certificate follows the files, so that a renewal needs no restart.
    pub(crate) fn transport(&self) -> Outcome<Transport> {
        let Some((chain, key)) = self.tls_cert_file.as_ref().zip(self.tls_key_file.as_ref()) else {
            return Ok(if self.tls_terminated_upstream { Transport::Upstream } else { Transport::Plain });
        };
        let paths = [chain.clone(), key.clone()];
        let tls = read_tls(&paths)?;
        let served = tls.clone();
        follow("the certificate", paths.to_vec(), move || read_tls(&paths).map(|renewed| served.renew(&renewed)));
        Ok(Transport::Tls(tls))
    }
}

fn read_tls([chain, key]: &[PathBuf; 2]) -> Outcome<Tls> {
    Ok(Tls::from_pem(&File::open(chain, PEM_FILE)?.text()?, &File::open(key, PEM_FILE)?.text()?)?)
}

impl From<SetupError> for Failure {
    fn from(error: SetupError) -> Self {
        Self::new(match error {
            SetupError::NeedsTls(_) => format!(
                "{error}: give --tls-cert-file and --tls-key-file, or --tls-terminated-upstream if a proxy in front ends TLS"
            ),
            SetupError::NoCertificate => format!("cannot use --tls-cert-file: {error}"),
            SetupError::NoKey => format!("cannot use --tls-key-file: {error}"),
            SetupError::KeyMismatch | SetupError::Tls(_) => {
                format!("cannot use --tls-cert-file with --tls-key-file: {error}")
            }
            SetupError::NoAuthorizationServer => {
                format!("{error}: give --authorization-server, an issuer of the policy")
            }
            SetupError::UntrustedAuthorizationServer { .. } => format!("--authorization-server {error}"),
            SetupError::AddressInUse(_) | SetupError::CannotListen(..) => error.to_string(),
        })
    }
}

#[derive(Args)]
pub(crate) struct LogFlags {
    /// How to write the log on stderr [default: text on a terminal, else json]
    #[arg(long, value_name = "FORMAT", help_heading = "Operations")]
    log_format: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogFlags {
    /// For a command whose other lines are text.
    pub(crate) const TEXT: Self = Self { log_format: Some(Format::Text) };

    /// Does `work` with logs and traces on, and flushes them afterwards.
    pub(crate) fn with<T>(&self, verbose: bool, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.writing(verbose, terminal::tell, work)
    }

    /// As [`Self::with`], but `write` takes the lines in place of stderr.
    pub(crate) fn writing<T>(
        &self,
        verbose: bool,
        write: impl Fn(String) + Send + 'static,
        work: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<T> {
        let format = match self.log_format {
            Some(Format::Text) => LogFormat::Text,
            None if io::stderr().is_terminal() => LogFormat::Text,
            Some(Format::Json) | None => LogFormat::Json,
        };
        let stderr = Background::writing(write).map_err(Failure::no_thread)?;
        let sink = stderr.clone();
        let flushed = stderr.clone();
        let telemetry =
            Telemetry::start(format, verbose, move |line| sink.offer(safe_json(line)), move || flushed.try_flush())
                .map_err(Failure::new)?;
        let outcome = work();
        drop(telemetry);
        stderr.flush();
        outcome
    }
}
