//! `flow login` and `flow logout`.

use std::io;

use clap::Args;
use flowstate_api::pb;

use crate::failure::{Failure, Outcome};
use crate::flags::{ConnectionFlags, keep_token_private, login_file};
use crate::runtime;
use crate::terminal::{self, Safe};

const NO_ADDRESS: &str = "name the server with --address or FLOWSTATE_ADDRESS";

/// Sign in to a team's server, through its identity provider
///
/// It prints an address to open in any browser. Later commands for that server use the token, and renew it, unless they
/// are given another.
#[derive(Args)]
pub(crate) struct Login {
    /// The issuer to sign in to, if the server has several
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

/// Forget the token that `flow login` got from a server
#[derive(Args)]
pub(crate) struct Logout {
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Login {
    pub(crate) fn run(self) -> Outcome {
        let url = self.connection.url()?.ok_or_else(|| Failure::new(NO_ADDRESS))?;
        keep_token_private(&url)?;
        let file = login_file(&url);
        let client = self.connection.client(url, None)?;
        let show = |started: &pb::StartDeviceSignInResponse| {
            terminal::tell(Safe(&format!("Open {} and confirm the code {}", started.url, started.user_code)));
        };
        let pb::SignedIn { principal, role, .. } = runtime::block_on(async {
            let provider = match (self.provider, client.providers().await?.as_slice()) {
                (_, []) => {
                    return Err(Failure::new(
                        "this server has no issuer with a `client_id`; ask its operator for a token, and give it with \
                         --token-file or FLOWSTATE_TOKEN",
                    ));
                }
                (None, [only]) => only.clone(),
                (Some(name), all) if all.contains(&name) => name,
                (_, all) => return Err(Failure::new(format!("give --provider, as one of {}", all.join(", ")))),
            };
            Ok(client.log_in(provider, &file, show).await?)
        })?;
        terminal::answer(Safe(&format!("signed in to {} as {principal}, with the role {role}", client.url())))
    }
}

impl Logout {
    pub(crate) fn run(self) -> Outcome {
        let url = self.connection.url()?.ok_or_else(|| Failure::new(NO_ADDRESS))?;
        let file = login_file(&url);
        match std::fs::remove_file(&file) {
            Ok(()) => terminal::answer(format_args!("signed out of {url}")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                terminal::answer(format_args!("you were not signed in to {url}"))
            }
            Err(error) => Err(Failure::new(format!("cannot delete {}: {error}", file.display()))),
        }
    }
}
