//! `flow server` and `flow server dev`: their flags, and who may call each.

mod mcp;
mod serve;
mod webhooks;

use clap::{Args, Subcommand};
use flowstate_runtime::{Config, Role};
use flowstate_server::{Address, Attribution, AuthPolicy, Authenticator, Transport};

use self::mcp::McpFlags;
use self::serve::{Home, Plan};
use self::webhooks::WebhookFlags;
use crate::failure::{Failure, Outcome};
use crate::flags::{
    Db, Given, Grace, LogFlags, MetricsFlag, Policy, TlsFlags, listen_address, refuse_ignored, text_or,
};
use crate::profile::{Profile, follow_auth_policy};
use crate::temporal::ServerFlags;
use crate::unsupported::TEMPORAL;

const DEFAULT_ADDRESS: &str = "localhost:9233";

/// Serve the API and webhooks to a team, and execute their runs
///
/// It speaks Connect, gRPC and gRPC-Web on one port, and prints its URL once it is listening. SIGINT or SIGTERM takes
/// no new request and lets the tasks in flight finish; a second one exits at once.
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(after_help = "Examples:
  flow server dev
  flow token create clerk && flow server
  flow server --auth-policy auth.yaml --listen :9233 --tls-cert-file cert.pem --tls-key-file key.pem")]
pub(crate) struct Server {
    #[command(subcommand)]
    dev: Option<Dev>,

    /// Let anybody on this machine call, as one anonymous user
    #[arg(long, conflicts_with = "identity_claim")]
    insecure_no_auth: bool,

    /// A claim of an issuer's tokens to carry into `run.identity.claims` and `signals:` rules; repeat for more
    #[arg(long, value_name = "CLAIM", value_delimiter = ',')]
    identity_claim: Vec<String>,

    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    tls: TlsFlags,

    #[command(flatten)]
    temporal: ServerFlags,
}

#[derive(Subcommand)]
enum Dev {
    /// Serve anybody on this machine, with no tokens. Without --db, nothing is kept
    #[command(mut_arg("db", |db| db.help("The file that holds runs and schedules [env: FLOWSTATE_DB] [default: a temporary one]")))]
    Dev(Common),
}

#[derive(Args)]
struct Common {
    /// The host and port to serve on; port 0 is any free one [env: FLOWSTATE_ADDRESS] [default: localhost:9233]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,

    /// This deployment's name, as identities and secret rules see it [env: FLOWSTATE_DEPLOYMENT_NAME]
    #[arg(long, value_name = "NAME")]
    deployment_name: Option<String>,

    #[command(flatten)]
    grace: Given<Grace>,

    #[command(flatten)]
    db: Db,

    #[command(flatten)]
    metrics: MetricsFlag,
    #[command(flatten)]
    logs: LogFlags,

    #[command(flatten)]
    webhooks: WebhookFlags,

    #[command(flatten)]
    mcp: McpFlags,

    #[command(flatten)]
    policy: Policy,
}

impl Server {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        match &self.dev {
            Some(Dev::Dev(common)) => common.logs.with(verbose, || common.run_dev()),
            None => self.common.logs.with(verbose, || self.common.serve(self.plan()?)),
        }
    }

    fn plan(&self) -> Outcome<Plan> {
        let placement = self.temporal.choose(self.common.db.flag())?;
        if placement.is_some() {
            refuse_ignored(
                self.common.grace.typed(),
                "on Temporal, where workers run the tasks; pass it to `flow worker`",
            )?;
        }
        let common = &self.common;
        let address = self.common.address()?;
        let profile = common.profile()?;
        let tokens = Config::at(profile.config.as_deref()).token_file();
        match (self.insecure_no_auth, &profile.auth) {
            (true, Some(_)) => {
                let message = "--insecure-no-auth would switch off the auth policy that --auth-policy or FLOWSTATE_AUTH_POLICY names; give one or the other";
                return Err(Failure::new(message));
            }
            (false, policy)
                if !policy.as_ref().is_some_and(AuthPolicy::has_issuers) && tokens.read()?.tokens.is_empty() =>
            {
                let message = "nobody could call this server, since it has no tokens and no `issuers:`; run `flow token create NAME`, or give --auth-policy FILE. To try it out on this machine with no tokens, use `flow server dev`";
                return Err(Failure::new(message));
            }
            (true, None) => keep_on_loopback(&address)?,
            (false, _) => {}
        }
        let transport = self.tls.transport()?;
        let attribution = Attribution { claims: self.identity_claim.clone(), ..common.attribution()? };
        let authenticator = if self.insecure_no_auth {
            Authenticator::anonymous(attribution)
        } else {
            let policy = profile.auth.clone().unwrap_or_default();
            Authenticator::new(&policy, Some(tokens), attribution).map_err(Failure::new)?
        };
        if let Some(path) = profile.runtime.permissions().auth_policy {
            follow_auth_policy(path, authenticator.clone());
        }
        let home = match placement {
            Some(placement) => Home::Temporal(placement),
            None => Home::Store(common.db.path()?),
        };
        Ok(Plan { address, transport, authenticator, profile, home })
    }
}

impl Common {
    fn run_dev(&self) -> Outcome {
        TEMPORAL.refuse_variables()?;
        let address = self.address()?;
        keep_on_loopback(&address)?;
        let profile = self.profile()?;
        let authenticator = Authenticator::anonymous(self.attribution()?);
        if profile.auth.is_some() {
            tracing::warn!("`flow server dev` checks no tokens, and uses only the `secrets:` of its auth policy");
        }
        let no_folder = |error| Failure::new(format!("cannot make a temporary store: {error}; name a file with --db"));
        let folder = (!self.db.is_named()).then(|| tempfile::tempdir().map_err(no_folder)).transpose()?;
        let store = folder.as_ref().map_or_else(|| self.db.path(), |folder| Ok(folder.path().join("flowstate.db")))?;
        if folder.is_some() {
            tracing::warn!("the store is temporary, so every run is lost when this server stops; --db FILE keeps them");
        }
        self.serve(Plan { address, transport: Transport::Plain, authenticator, profile, home: Home::Store(store) })
    }

    fn address(&self) -> Outcome<Address> {
        match (&self.listen, text_or(None, "FLOWSTATE_ADDRESS")?) {
            (Some(text), _) => listen_address("--listen", text),
            // Clients read the same variable, and take a scheme.
            (None, Some(text)) => {
                let bare = text.split_once("://").map_or(text.as_str(), |(_, rest)| rest.trim_end_matches('/'));
                listen_address("FLOWSTATE_ADDRESS", bare)
            }
            (None, None) => listen_address("--listen", DEFAULT_ADDRESS),
        }
    }

    fn profile(&self) -> Outcome<Profile> {
        let profile = self.policy.start(Role::Server)?;
        // A server with webhooks may have secret providers and no access rules. The providers then supply only the
        // webhooks' keys.
        if self.webhooks.is_empty() {
            profile.insist_on_secret_rules()?;
        }
        Ok(profile)
    }

    fn attribution(&self) -> Outcome<Attribution> {
        let deployment = text_or(self.deployment_name.as_ref(), "FLOWSTATE_DEPLOYMENT_NAME")?.unwrap_or_default();
        Ok(Attribution { deployment, claims: Vec::new() })
    }
}

fn keep_on_loopback(address: &Address) -> Outcome {
    if address.is_loopback() {
        return Ok(());
    }
    Err(Failure::new(format!(
        "{address} can be reached from other machines, so its callers need tokens: use `flow server` with `flow token` or --auth-policy, \
         or listen on localhost"
    )))
}
