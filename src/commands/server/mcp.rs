//! `--mcp`: the durable tools on a server's own port.

use clap::{Arg, Args};
use flowstate_mcp::SignalsFrom;
use flowstate_server::{Authenticator, McpEndpoint, ProtectedResource, Routes, Services, durable_tools};
use tokio_util::sync::CancellationToken;

use crate::commands::version::VERSION;
use crate::failure::{Failure, Outcome};
use crate::flags::{EndpointFlags, ResourceFlags, ToolFlags};
use crate::profile::Profile;
use crate::terminal::shell_word;

const PATH: &str = "/mcp";

#[derive(Args)]
#[command(next_help_heading = "MCP")]
#[command(mut_arg("max_request_bytes", of_mcp("mcp-max-request-bytes")))]
#[command(mut_arg("max_sessions", of_mcp("mcp-max-sessions")))]
#[command(mut_arg("max_session_requests", of_mcp("mcp-max-session-requests")))]
#[command(mut_arg("max_result_bytes", of_mcp("mcp-max-result-bytes")))]
#[command(mut_arg("test_timeout", of_mcp("mcp-test-timeout")))]
pub(super) struct McpFlags {
    /// Also serve agents at /mcp. Each call acts as the identity and tenant of its own token
    #[arg(long)]
    mcp: bool,

    /// Who may answer gates over MCP: person (the agent only those with no prompt), agent, card (only the approval card)
    /// or terminal (nobody)
    #[arg(long, value_name = "WHO", default_value_t = SignalsFrom::Person, requires = "mcp")]
    signals_from: SignalsFrom,

    #[command(flatten)]
    resource: ResourceFlags,

    #[command(flatten)]
    endpoint: EndpointFlags,

    #[command(flatten)]
    tools: ToolFlags,
}

/// Renames a flag of `flow mcp serve` for `flow server`, where its own name would suggest that it limits the RPCs too.
fn of_mcp(name: &'static str) -> impl FnOnce(Arg) -> Arg {
    move |flag| flag.long(name).requires("mcp")
}

impl McpFlags {
    /// The resource whose metadata to publish, if one is named.
    pub(super) fn resource(
        &self,
        profile: &Profile,
        authenticator: &Authenticator,
    ) -> Outcome<Option<ProtectedResource>> {
        let resource = self.resource.load(profile.auth.as_ref().filter(|_| !authenticator.is_anonymous()))?;
        match resource.as_ref().map(ProtectedResource::url) {
            Some(url) if self.mcp && url.path() != "/" && !url.path().ends_with(PATH) => Err(Failure::new(format!(
                "hosts refuse a resource other than the one that they called, and {url} is not this server's endpoint; \
                 end --protected-resource with {PATH}"
            ))),
            _ => Ok(resource),
        }
    }

    /// `address` is where clients reach this server.
    pub(super) fn endpoint(
        &self,
        services: &Services,
        profile: &Profile,
        address: &str,
        stop: &CancellationToken,
    ) -> Option<McpEndpoint> {
        self.mcp.then(|| {
            let tools = durable_tools(VERSION, services.clone()).tasks(profile.tasks()).signals_from(self.signals_from);
            let tools = tools.command_flags(format!(" --address {}", shell_word(address)));
            McpEndpoint::new(self.tools.apply(tools), self.endpoint.limits(), stop.clone())
        })
    }
}

/// Adds the endpoint and the metadata. Either may be there without the other.
pub(super) fn mount(
    routes: Routes,
    endpoint: Option<McpEndpoint>,
    authenticator: &Authenticator,
    resource: Option<&ProtectedResource>,
) -> Routes {
    let endpoint = endpoint.map(|endpoint| endpoint.route(PATH, authenticator, resource));
    endpoint.into_iter().chain(resource.map(ProtectedResource::metadata)).fold(routes, Routes::mount)
}
