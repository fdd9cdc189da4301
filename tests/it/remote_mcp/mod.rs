//! MCP over HTTP: `flow mcp serve` and `flow server --mcp`, which keep the same rules.

mod access;
mod client;
mod flags;
mod limits;
mod outside;
mod tools;

use flowstate_testkit::issuer::{AUDIENCE, Issuer};
use serde_json::Value;

use self::client::{Client, Era};
use crate::support::{Project, Server};

/// Only a name: nothing is ever sent there.
const RESOURCE: &str = "https://flow.example/mcp";

const SERVE: &[&str] = &["mcp", "serve"];
const SERVER: &[&str] = &["server", "--mcp", "--signals-from", "agent", "--identity-claim", "role"];

/// Waits at the gate `review`, and tells who started it and who answered.
const GATED: &str = "\
edition: v2026.3
name: gated
triggers: [{schedule: {cron: '0 3 1 1 *'}}]
steps:
  - id: review
    wait_for_signal: {name: go, prompt: Go on?}
outputs:
  starter: {value: '${run.identity.subject}'}
  sender: {value: '${steps.review.sender.identity}'}
  local: {value: '${steps.review.sender.local}'}
";

/// A server on a free port, and the issuer that it trusts.
struct Site {
    server: Server,
    issuer: Issuer,
    resource: &'static str,
    /// The scheme, host and port.
    origin: String,
    _project: Project,
}

impl Site {
    fn start(command: &[&str], flags: &[&str]) -> Self {
        Self::named(RESOURCE, command, flags)
    }

    fn named(resource: &'static str, command: &[&str], flags: &[&str]) -> Self {
        let issuer = Issuer::start();
        let url = issuer.url.clone();
        let naming = ["--protected-resource", resource, "--authorization-server", &url];
        Self::launch(issuer, resource, &[command, &["--auth-policy", "auth.yaml"], &naming, flags].concat())
    }

    fn launch(issuer: Issuer, resource: &'static str, arguments: &[&str]) -> Self {
        let project = trusting(&issuer, resource);
        let server = Server::spawn(
            project.command(arguments).args(["--listen", "127.0.0.1:0"]).env("OTEL_SDK_DISABLED", "true"),
        );
        let origin = Vec::from_iter(server.url.split('/').take(3)).join("/");
        Self { server, issuer, resource, origin, _project: project }
    }

    fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    /// A token for this site, after `change` to its claims.
    fn token(&self, subject: &str, team: &str, change: impl FnOnce(&mut Value)) -> String {
        let mut claims = self.issuer.claims(subject, team);
        claims["aud"] = self.resource.into();
        change(&mut claims);
        self.issuer.key.sign(&claims)
    }

    fn client(&self, era: Era, subject: &str, team: &str) -> Client {
        Client::new(self.url(), self.token(subject, team, |_| {}), era).open()
    }
}

/// A project whose `auth.yaml` admits the tokens of `issuer` for `resource`, and for another audience too.
fn trusting(issuer: &Issuer, resource: &str) -> Project {
    let project = Project::new();
    project
        .write("auth.yaml", issuer.policy().replace(&format!("[{AUDIENCE}]"), &format!("[{AUDIENCE}, '{resource}']")));
    project
}
