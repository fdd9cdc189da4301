//! `--address`: which server a command uses, and how it proves who is asking.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_runtime::Config;
use flowstate_server::{Client, ClientTls, Misconfigured, ServerUrl, Token};
use sha2::{Digest, Sha256};

use super::{path_or, refuse_ignored, switch_or, text_or};
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit, absolute};
use crate::terminal::shell_word;

pub(crate) const ADDRESS: &str = "FLOWSTATE_ADDRESS";
const TOKEN: &str = "FLOWSTATE_TOKEN";
const PLAINTEXT_TOKEN: &str = "FLOWSTATE_INSECURE_PLAINTEXT_TOKEN";

const PEM_FILE: Limit = Limit { what: "a PEM file", mebibytes: 4 };

/// The credential sources of Flowstate in Go that this build lacks.
const PLATFORMS: [&str; 3] = ["github-actions", "gitlab", "terraform-cloud"];

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub(crate) struct ClientFlags {
    #[command(flatten)]
    connection: ConnectionFlags,

    /// A file with the bearer token, read for each request [env: FLOWSTATE_TOKEN_FILE] [default: the token in FLOWSTATE_TOKEN, or that of `flow login`]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    token_file: Option<PathBuf>,

    /// Take the token only from `file` or from `env`, and fail if it has none [env: FLOWSTATE_CREDENTIAL_SOURCE]
    #[arg(long, value_name = "SOURCE")]
    credential_source: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub(crate) struct ConnectionFlags {
    /// Use this server in place of the store; without a scheme, http on this machine and else https [env: FLOWSTATE_ADDRESS]
    #[arg(long, value_name = "HOST:PORT", value_hint = ValueHint::Url)]
    address: Option<String>,

    /// Trust the PEM certificates in this file, in place of the machine's
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    tls_ca_file: Option<PathBuf>,

    /// A PEM certificate to present
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_client_key_file")]
    tls_client_cert_file: Option<PathBuf>,

    /// Its PEM private key
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_client_cert_file")]
    tls_client_key_file: Option<PathBuf>,
}

impl ClientFlags {
    /// A client of the server, if one is named.
    pub(crate) fn client(&self) -> Outcome<Option<Client>> {
        let Some(url) = self.connection.url()? else { return Ok(None) };
        let login = || Some(login_file(&url)).filter(|file| file.exists()).map(Token::login);
        let token = self.token()?.or_else(login);
        self.connection.client(url, token).map(Some)
    }

    /// The flags that another `flow` command needs to reach `url` in the same way.
    pub(crate) fn repeated(&self, url: &ServerUrl) -> String {
        let path = |path: &Option<PathBuf>| path.as_deref().map(absolute);
        let flags = [
            ("--address", Some(url.to_string())),
            ("--token-file", path(&self.token_file)),
            ("--credential-source", self.credential_source.clone()),
            ("--tls-ca-file", path(&self.connection.tls_ca_file)),
            ("--tls-client-cert-file", path(&self.connection.tls_client_cert_file)),
            ("--tls-client-key-file", path(&self.connection.tls_client_key_file)),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some(format!(" {flag} {}", shell_word(&value?)))).collect()
    }

    fn token(&self) -> Outcome<Option<Token>> {
        let source = text_or(self.credential_source.as_ref(), "FLOWSTATE_CREDENTIAL_SOURCE")?;
        if source.as_deref() == Some("env") && self.token_file.is_some() {
            refuse_ignored(["--token-file"], "with the credential source `env`; leave it out, or use `file`")?;
        }
        let file = path_or(self.token_file.as_ref(), "FLOWSTATE_TOKEN_FILE");
        let token = match (source.as_deref(), file, text_or(None, TOKEN)?) {
            (None | Some("file"), Some(file), _) => Token::file(&file),
            (None | Some("env"), _, Some(text)) => {
                Token::fixed(&text).map_err(|fault| fault.at(format_args!("cannot use {TOKEN}")))
            }
            (None, None, None) => return Ok(None),
            (Some("file"), ..) => Err("the credential source `file` needs --token-file".into()),
            (Some("env"), ..) => Err(format!("the credential source `env` needs {TOKEN}").into()),
            (Some(platform), ..) if PLATFORMS.contains(&platform) => Err(format!(
                "this build lacks the credential source `{platform}`; put that platform's token in {TOKEN} or in a \
                 file, and use `env` or `file`"
            )
            .into()),
            (Some(other), ..) => Err(format!("{other:?} is not a credential source; use `file` or `env`").into()),
        };
        token.map(Some).map_err(Failure::new)
    }
}

impl ConnectionFlags {
    /// The server, if one is named.
    pub(crate) fn url(&self) -> Outcome<Option<ServerUrl>> {
        let Some(address) = text_or(self.address.as_ref(), ADDRESS)? else { return Ok(None) };
        let source = if self.address.is_some() { "--address" } else { ADDRESS };
        ServerUrl::parse(&address).map(Some).map_err(|fault| Failure::new(format!("cannot use {source}: {fault}")))
    }

    pub(crate) fn client(&self, url: ServerUrl, token: Option<Token>) -> Outcome<Client> {
        let tls = self.tls(&url)?;
        if token.is_some() {
            keep_token_private(&url)?;
        }
        Client::new(url, token, &tls, advice).map_err(Failure::new)
    }

    fn tls(&self, url: &ServerUrl) -> Outcome<ClientTls> {
        if !url.is_secure() && self.tls_ca_file.as_ref().or(self.tls_client_cert_file.as_ref()).is_some() {
            return Err(Failure::new(format!("the --tls-* flags do nothing for {url}; start --address with https://")));
        }
        let read = |path: &Path| File::open(path, PEM_FILE)?.text().map(|text| text.into_owned());
        let refuse = |path: &Path, fault| Failure::new(format!("cannot use {}: {fault}", path.display()));
        let mut tls = ClientTls::default();
        if let Some(roots) = &self.tls_ca_file {
            tls.trust(&read(roots)?).map_err(|fault| refuse(roots, fault))?;
        }
        if let Some((chain, key)) = self.tls_client_cert_file.as_ref().zip(self.tls_client_key_file.as_ref()) {
            tls.present(&read(chain)?, &read(key)?).map_err(|fault| refuse(chain, fault))?;
        }
        Ok(tls)
    }
}

pub(crate) fn keep_token_private(url: &ServerUrl) -> Outcome {
    if url.is_secure() || url.is_loopback() || switch_or(false, PLAINTEXT_TOKEN)? {
        return Ok(());
    }
    Err(Failure::new(format!(
        "anyone on the way to {url} could read the token; use https, or set {PLAINTEXT_TOKEN}=true"
    )))
}

/// Where `flow login` keeps the token of the server at `url`.
pub(crate) fn login_file(url: &ServerUrl) -> PathBuf {
    let name = hex::encode(&Sha256::digest(url.to_string())[..16]);
    Config::at(None).beside("logins").join(name).with_extension("json")
}

fn advice(fault: Misconfigured) -> &'static str {
    match fault {
        Misconfigured::NobodyThere => "check --address or FLOWSTATE_ADDRESS, or start a server with `flow server dev`",
        Misconfigured::Untrusted => "check --address, and name its authority with --tls-ca-file",
        Misconfigured::NeedsHttp => "it seems not to speak TLS, so start --address with http://",
        Misconfigured::NeedsHttps => "if it speaks TLS, start --address with https://",
        Misconfigured::Redirected => "redirects are not followed, so give --address the final URL",
        Misconfigured::Forbidden => "check --address, and what stands in front of the server",
        Misconfigured::OtherService => "check --address, and its http:// or https://",
        Misconfigured::NoToken => "give a token with --token-file or FLOWSTATE_TOKEN, or run `flow login`",
    }
}
