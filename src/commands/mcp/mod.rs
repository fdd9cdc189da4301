//! `flow mcp`.

mod reviewed;
mod serve;
mod workflows;

use std::io::{self, IsTerminal};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use clap::{Args, Subcommand};
use flowstate_mcp::{Builder, Server, SignalsFrom};
use flowstate_runtime::{Egress, ExecutorMode, Role};
use tokio::io::{AsyncRead, ReadBuf, Stdin};
use tokio_util::sync::WaitForCancellationFutureOwned;

use self::workflows::WorkflowFlags;
use super::version::VERSION;
use crate::deployment::{Deployment, Purpose, TargetFlags};
use crate::failure::{Failure, Outcome};
use crate::flags::{Given, Policy, Reveal, ToolFlags, positive_duration};
use crate::runtime;
use crate::terminal::{self, STRONG, Safe};

/// Serve an AI agent over the Model Context Protocol, on stdin and stdout
///
/// The agent gets tools to read the manual, and to validate, test, compile and run Flowfiles. What its runs may do
/// is decided by the profile `agent`, or by the policy flags here, and no tool call can widen it. At first it may reach
/// nothing: `flow allow`, `flow secret` and `flow tools` grant more, with no restart.
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(
    after_help = r#"`flow setup HOST` adds it to an agent host. For any other host, add this to its MCP settings:
  {"mcpServers": {"flowstate": {"command": "flow", "args": ["mcp"]}}}"#
)]
pub(crate) struct Mcp {
    #[command(subcommand)]
    over_http: Option<OverHttp>,

    /// Who may answer gates: person (the agent only those with no prompt), agent, card (only the approval card) or
    /// terminal (only `flow signal`) [default: person, or card with --only-workflows]
    #[arg(long, value_name = "WHO")]
    signals_from: Option<SignalsFrom>,

    /// Stop a local run that an agent starts after this long
    #[arg(long, value_name = "DURATION", default_value = "50s", value_parser = positive_duration)]
    run_local_timeout: Duration,

    #[command(flatten)]
    tools: ToolFlags,

    #[command(flatten)]
    reveal: Reveal,

    #[command(flatten)]
    workflows: WorkflowFlags,

    #[command(flatten)]
    policy: Given<Policy>,

    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Subcommand)]
enum OverHttp {
    Serve(serve::Serve),
}

impl Mcp {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        match &self.over_http {
            Some(OverHttp::Serve(serve)) => serve.run(verbose),
            None => self.serve_stdio(),
        }
    }

    fn serve_stdio(&self) -> Outcome {
        terminal::never_wait_for_stderr();
        let (target, identity) = self.target.choose_with_identity()?;
        let profile = if self.workflows.is_only() {
            // No run is local when only workflows are served. So with `--address`, this process's policy and identity
            // flags would have no effect.
            self.target.choose()?.profile(&self.policy, Role::Agent)?
        } else {
            self.policy.start(Role::Agent)?
        };
        let server = self
            .tools
            .apply(Server::builder(VERSION))
            .tasks(target.local_tasks(&profile))
            .identity(identity.identity()?)
            .run_local_timeout(self.run_local_timeout)
            .reveal_sensitive(self.reveal.is_on());
        let server = crate::files::program_off_path().into_iter().fold(server, <Builder>::program);
        let server = self.signals_from.into_iter().fold(server, <Builder>::signals_from);
        // With no workflows to check against a deployment's tasks, it need not be up yet.
        let catalogs = if self.workflows.is_empty() {
            profile.tasks().get().catalogs().clone()
        } else {
            target.catalogs(&profile)?
        };
        let (server, unchecked) = runtime::block_on(self.workflows.add_to(server, &catalogs))?;
        let egress = profile.runtime.permissions().egress;
        let takes_grants = profile.name.is_some();
        Deployment::with(&target, Purpose::with(profile, ExecutorMode::All), async |deployment| {
            let server = deployment.address().into_iter().fold(server, |server, address| server.address(address));
            let server = server.command_flags(deployment.flags.clone());
            let server = deployment.grants().into_iter().fold(server, |server, grants| server.granter(grants));
            let input = Interruptible {
                stdin: tokio::io::stdin(),
                stop: Box::pin(runtime::leave_on_interrupt()?.cancelled_owned()),
            };
            if io::stdin().is_terminal() {
                show_banner(egress, takes_grants);
            }
            tokio::select! {
                served = server.service(deployment.service.clone()).build().serve(input, tokio::io::stdout()) => {
                    served.map_err(|error| Failure::new(format!("the MCP connection failed: {error}")))
                }
                fault = unchecked.first_fault() => Err(fault),
            }
        })
    }
}

fn show_banner(egress: Option<Egress>, takes_grants: bool) {
    let egress = match egress {
        Some(Egress::Policy(path)) => format!("`http` steps follow {}.", path.display()),
        Some(Egress::Public) => "`http` steps reach public addresses.".into(),
        Some(Egress::PublicAndLoopback) => "`http` steps reach public addresses and this machine.".into(),
        Some(Egress::None) | None if takes_grants => {
            "`http` steps reach only the hosts that `flow allow` names.".into()
        }
        Some(Egress::None) | None => "Every `http` request is denied; --egress-policy FILE allows some.".into(),
    };
    terminal::tell(format_args!(
        "{STRONG}flow {VERSION}{STRONG:#} is serving MCP on stdin and stdout.\n\
             An agent host normally starts it: `flow mcp --help` shows the settings to add.\n\
             {}\n\
             Ctrl-C stops it.",
        Safe(&egress)
    ));
}

/// Standard input, which an interrupt ends, so that the server stops as it does when its client leaves.
struct Interruptible {
    stdin: Stdin,
    stop: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl AsyncRead for Interruptible {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.stop.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(Ok(())),
            Poll::Pending => Pin::new(&mut self.stdin).poll_read(context, buffer),
        }
    }
}
