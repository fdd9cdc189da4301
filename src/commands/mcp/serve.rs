//! `flow mcp serve`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_mcp::Server;
use flowstate_server::{Attribution, Authenticator, Listener, McpEndpoint};

use crate::commands::version::VERSION;
use crate::failure::{Failure, Outcome};
use crate::profile::{follow_auth_policy, read_auth_policy};

use crate::flags::{EndpointFlags, LogFlags, ResourceFlags, TlsFlags, ToolFlags, listen_address, path_or};
use crate::{runtime, terminal};

/// Serve the tools that check, test and debug Flowfiles over HTTP, to callers with a token
///
/// It runs nothing and keeps nothing. For durable runs over HTTP, use `flow server --mcp`.
#[derive(Args)]
#[command(after_help = "Example:
  flow mcp serve --auth-policy auth.yaml --protected-resource https://flow.example.com/mcp \\
    --authorization-server https://id.example.com")]
pub(super) struct Serve {
    /// The host and port to serve on; port 0 is any free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8617")]
    listen: String,

    /// A YAML file that says whose tokens to accept [env: FLOWSTATE_AUTH_POLICY]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    auth_policy: Option<PathBuf>,

    #[command(flatten)]
    resource: ResourceFlags,

    #[command(flatten)]
    endpoint: EndpointFlags,

    #[command(flatten)]
    tools: ToolFlags,

    #[arg(long, hide = true)]
    reveal_sensitive: bool,

    #[arg(long, hide = true)]
    insecure_no_auth: bool,

    #[command(flatten)]
    logs: LogFlags,

    #[command(flatten)]
    tls: TlsFlags,
}

impl Serve {
    pub(super) fn run(&self, verbose: bool) -> Outcome {
        self.refuse_personal_flags()?;
        self.logs.with(verbose, || runtime::block_on(self.serve()))
    }

    fn refuse_personal_flags(&self) -> Outcome {
        let reason = if self.reveal_sensitive {
            "--reveal-sensitive would show sensitive values to every caller; leave it out, or use `flow mcp`"
        } else if self.insecure_no_auth {
            "--insecure-no-auth is not offered here; for MCP over HTTP with no tokens, use `flow server dev --mcp`"
        } else {
            return Ok(());
        };
        Err(Failure::new(reason))
    }

    async fn serve(&self) -> Outcome {
        let file = path_or(self.auth_policy.as_ref(), "FLOWSTATE_AUTH_POLICY")
            .ok_or_else(|| Failure::new("a server must know whose tokens to accept: give --auth-policy FILE"))?;
        let policy = read_auth_policy(&file)?;
        let authenticator = Authenticator::new(&policy, None, Attribution::default()).map_err(Failure::new)?;
        follow_auth_policy(file, authenticator.clone());
        let resource = self.resource.load(Some(&policy))?.ok_or_else(|| {
            Failure::new(
                "tokens must be meant for this server: give --protected-resource, the URL by which hosts reach it",
            )
        })?;
        let address = listen_address("--listen", &self.listen)?;
        let stop = runtime::leave_on_interrupt()?;
        let listener = Listener::bind(&address, self.tls.transport()?).await?;
        let endpoint =
            McpEndpoint::new(self.tools.apply(Server::local_only(VERSION)), self.endpoint.limits(), stop.clone());
        let path = resource.url().path();
        let routes = endpoint.route(path, &authenticator, Some(&resource)).merge(resource.metadata());

        policy.warnings().for_each(|warning| tracing::warn!("{warning}"));
        authenticator.warm_up();
        let url = listener.url() + path;
        tracing::info!(url, resource = resource.url().to_string(), "listening");
        terminal::answer(url)?;
        listener.serve(routes, stop).await;
        Ok(())
    }
}
