//! What each profile is allowed, as a list.

use flowstate_api::pb;
use flowstate_sqlite::RunGrant;

use crate::{Config, Egress, HostEntry, ProfileName};

impl Config {
    /// All that it gives. That holds no secret's value, and no server's entry.
    pub fn grants(&self) -> Vec<pb::Grant> {
        self.names().iter().flat_map(|name| grants_of(self, name)).collect()
    }
}

/// A grant to one run, as the list has it.
pub fn listed_run_grant(RunGrant { workflow_id, profile, host }: RunGrant) -> pb::Grant {
    pb::Grant { profile, kind: "host".into(), name: host, detail: format!("only for the run {workflow_id}") }
}

fn grants_of(config: &Config, profile: &ProfileName) -> Vec<pb::Grant> {
    let permissions = config.profile(profile);
    let mut all = Vec::new();
    let mut add = |kind: &str, name: &dyn ToString, detail: &str| {
        all.push(pb::Grant {
            profile: profile.to_string(),
            kind: kind.into(),
            name: name.to_string(),
            detail: detail.into(),
        })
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
