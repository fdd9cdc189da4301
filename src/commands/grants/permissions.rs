//! `flow permissions`.

use clap::Args;
use flowstate_api::json::Document;
use flowstate_runtime::{Config, Egress, HostEntry, ProfileName};
use serde::Serialize;
use serde_json::json;

use crate::deployment::{Embedded, Purpose, insist_on_store};
use crate::failure::Outcome;
use crate::flags::{ConfigFlag, Format, Given, Output, StoreFlags};
use crate::terminal::{self, Safe, table};

/// List all that each profile is allowed, and every run that waits for a permission
#[derive(Args)]
pub(crate) struct Permissions {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    config: ConfigFlag,

    #[command(flatten)]
    store: Given<StoreFlags>,
}

/// One thing that a profile may use.
#[derive(Serialize)]
struct Grant {
    profile: String,
    kind: &'static str,
    name: String,
    detail: String,
}

impl Permissions {
    pub(crate) fn run(self) -> Outcome {
        insist_on_store("permissions", &self.store)?;
        let mut grants = grants(&self.config.read()?);
        Embedded::with(&self.store, Purpose::client()?, async |embedded| {
            let requests = embedded.store.open_requests(&embedded.tenant()).await?;
            grants.extend(embedded.store.run_grants().await?.into_iter().map(|grant| Grant {
                profile: grant.profile,
                kind: "host",
                name: grant.host,
                detail: format!("only for the run {}", grant.workflow_id),
            }));
            if self.output.format != Format::Text {
                let requests = requests
                    .iter()
                    .map(|it| json!({"workflowId": it.workflow_id, "request": Document::of(&it.request)}));
                return self.output.format.print(&json!({"grants": grants, "requests": Vec::from_iter(requests)}));
            }
            show(&grants, Format::Text)?;
            requests.iter().try_for_each(|open| {
                let lines = terminal::request_lines(&open.workflow_id, &open.request, &embedded.flags);
                terminal::answer(format_args!("\n{}: {lines}", Safe(&open.workflow_id)))
            })
        })
    }
}

fn show(grants: &[Grant], format: Format) -> Outcome {
    match format {
        Format::Json => format.print(&grants),
        Format::Jsonl => grants.iter().try_for_each(|grant| format.print(grant)),
        Format::Text if grants.is_empty() => Ok(()),
        Format::Text => {
            let rows = grants.iter().map(|it| [&*it.profile, it.kind, &it.name, &it.detail]);
            let rows = [["PROFILE", "KIND", "NAME", ""]].into_iter().chain(rows).map(|row| row.map(String::from));
            terminal::answer(table("", &Vec::from_iter(rows)))
        }
    }
}

/// All that the configuration gives. It holds no secret's value, and no server's entry.
fn grants(config: &Config) -> Vec<Grant> {
    config.names().iter().flat_map(|name| grants_of(config, name)).collect()
}

fn grants_of(config: &Config, profile: &ProfileName) -> Vec<Grant> {
    let permissions = config.profile(profile);
    let mut all = Vec::new();
    let mut add = |kind, name: &dyn ToString, detail: &str| {
        all.push(Grant { profile: profile.to_string(), kind, name: name.to_string(), detail: detail.into() })
    };
    match config.egress(profile) {
        Egress::None if permissions.hosts.is_empty() => add("egress", &"no host", ""),
        Egress::None => {}
        Egress::Public => add("egress", &"every public host", ""),
        Egress::PublicAndLoopback => add("egress", &"every public host, and this machine", ""),
        Egress::Policy(path) => add("egress", &path.display(), ""),
    }
    permissions.hosts.iter().for_each(|(host, entry)| add("host", &host.0, &limits(entry)));
    permissions.revoked.iter().for_each(|host| add("revoked", &host.0, ""));
    for (name, hosts) in &permissions.secrets.user {
        let hosts = Vec::from_iter(hosts.iter().map(|host| host.0.to_string())).join(", ");
        add("secret", name, &format!("sent to {}", if hosts.is_empty() { "no host" } else { &hosts }));
    }
    let secrets = &permissions.secrets;
    let providers = [
        ("env:", secrets.env.is_some()),
        ("file:", secrets.file.is_some()),
        ("command:", secrets.command.is_some()),
        ("keychain:", secrets.keychain.is_some()),
        ("op:", secrets.op.is_some()),
        ("vault:", secrets.vault.is_some()),
    ];
    providers.iter().filter(|(_, is_on)| *is_on).for_each(|(scheme, _)| add("secret provider", scheme, ""));
    permissions.tools.iter().for_each(|name| add("tools", name, ""));
    for (words, entry) in &permissions.commands {
        let roots = entry.roots.iter().map(|root| format!("in {}", root.display()));
        add(
            "command",
            &words.0,
            &Vec::from_iter(roots.chain(entry.env.iter().map(|name| format!("may set {}", name.0.0)))).join(", "),
        );
    }
    for (name, model) in &permissions.models {
        let place =
            format!("{} at {} ({})", model.id, model.url.0.origin().ascii_serialization(), model.api.0.as_str());
        let rate = model.rate.iter().map(|rate| format!("at most {}", rate.0));
        let budget = model.daily_tokens.map(|tokens| format!("{tokens} tokens a day"));
        add("model", name, &Vec::from_iter([place].into_iter().chain(rate).chain(budget)).join(", "));
    }
    permissions.plugins.iter().flat_map(|it| &it.dirs).for_each(|folder| add("plugins", &folder.display(), ""));
    let files = [
        ("mcp_config", &permissions.mcp_config),
        ("ceiling", &permissions.ceiling),
        ("exec_policy", &permissions.exec_policy),
        ("task_policy", &permissions.task_policy),
        ("auth_policy", &permissions.auth_policy),
    ];
    for (kind, path) in files {
        path.iter().for_each(|path| add(kind, &path.display(), ""));
    }
    all
}

fn limits(entry: &HostEntry) -> String {
    let methods = entry.methods.iter().flatten().map(|method| method.0.0.clone());
    let rate = entry.rate.iter().map(|rate| format!("at most {}", rate.0));
    Vec::from_iter(methods.chain(rate).chain(entry.private.then(|| "private".into()))).join(", ")
}

/// Lists the grants of one kind.
#[derive(Args)]
pub(super) struct Listing {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    config: ConfigFlag,
}

impl Listing {
    pub(super) fn run(&self, kind: &str) -> Outcome {
        let mut grants = grants(&self.config.read()?);
        grants.retain(|grant| grant.kind == kind);
        show(&grants, self.output.format)
    }
}
