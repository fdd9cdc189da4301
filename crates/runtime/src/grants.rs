//! The rules of granting that the command line and the console share.

use std::path::Path;

use flowstate_plugins::mcp::{self, ServerConfig, SignIn};
use flowstate_sqlite::RunGrant;
use flowstate_tasks::grants::HostPattern;
use flowstate_yaml::Problems;
use serde_json::{Value, json};

use crate::{Config, Editor, Egress, Error, HostEntry, Method, Parsed, ProfileName};

const MAX_NAME_BYTES: usize = 64;
const MAX_SECRET_NAME_BYTES: usize = 128;
const MAX_SECRET_BYTES: usize = 64 << 10;

/// Checks the name of `what`, such as "a model".
pub fn check_name(what: &str, name: &str) -> Result<(), Error> {
    if is_plain(name, MAX_NAME_BYTES, "_-.") {
        return Ok(());
    }
    Err(Error::Unusable(format!("{what}'s name has 1 to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`")))
}

/// The name of a `user:` secret, which may have been written with that scheme.
pub fn secret_name(written: &str) -> Result<&str, Error> {
    let name = written.strip_prefix("user:").unwrap_or(written);
    if is_plain(name, MAX_SECRET_NAME_BYTES, "_-./") {
        return Ok(name);
    }
    Err(Error::Unusable(format!(
        "a secret's name has 1 to {MAX_SECRET_NAME_BYTES} letters, digits, `_`, `-`, `.` and `/`, such as GITHUB_TOKEN"
    )))
}

/// A secret's value, without the line end that came with it.
pub fn secret_value(given: &str) -> Result<&str, Error> {
    let value = given.trim_end_matches(['\r', '\n']);
    match value.len() {
        0 => Err(Error::Unusable("the value is empty, so nothing was set; type it, or pipe it in".into())),
        1..=MAX_SECRET_BYTES => Ok(value),
        _ => Err(Error::Unusable(format!("a secret may have {} KiB; check what was given", MAX_SECRET_BYTES >> 10))),
    }
}

fn is_plain(name: &str, most: usize, marks: &str) -> bool {
    (1..=most).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// Picks the grants to single runs that go when `profiles` lose `hosts`.
pub fn is_revoked_with(profiles: Vec<ProfileName>, hosts: Vec<HostPattern>) -> impl Fn(&RunGrant) -> bool + Send {
    move |grant| {
        profiles.iter().any(|profile| profile.to_string() == grant.profile)
            && grant.host.parse().is_ok_and(|granted| hosts.iter().any(|it| it.covers(&granted) || granted.covers(it)))
    }
}

/// Text that an MCP server's entry takes as it is, with no variable filled in.
pub fn literal(text: &str) -> Value {
    text.replace("${", "$${").into()
}

/// Reads one entry of an `mcpServers` file that is in `folder`.
pub fn parse_server(name: &str, entry: &Value, folder: &Path) -> Result<Option<ServerConfig>, Problems> {
    let file = json!({"mcpServers": {name: entry}}).to_string();
    let no_file = &mut |_: &Path| Err("write its variables under `env`".into());
    let mcp::Config(mut servers) =
        mcp::Config::parse(file.as_bytes(), folder, &|name| std::env::var(name).ok(), no_file)?;
    Ok(servers.pop())
}

impl Config {
    /// The OAuth sign-in of the MCP server with this entry, if it has a URL.
    pub fn sign_in_of(&self, entry: &Value) -> Option<SignIn> {
        Some(SignIn::new(&self.sign_ins(), &entry["url"].as_str()?.replace("$${", "${")))
    }
}

impl Editor {
    /// Adds to what `profile` may do at `host`. With no `method`, any limit on methods stays.
    pub fn widen(
        &mut self,
        profile: &ProfileName,
        host: &HostPattern,
        method: Option<Method>,
        private: bool,
    ) -> Result<(), Error> {
        let Some(method) = method else { return self.ensure_allowed(profile, host, private) };
        let granted = self.config().profile(profile).hosts.into_iter().filter(|(it, _)| it.0.covers(host));
        let methods = granted.flat_map(|(_, entry)| entry.methods).flatten().chain([Parsed(method)]).collect();
        self.allow(profile, host, &HostEntry { methods: Some(methods), rate: None, private })
    }

    /// Sets a secret and allows its hosts, for the `named` profiles or else the usual ones. Says whether it gave any
    /// profile the secret anew: with no `hosts`, a new value for an old secret changes no permission.
    pub fn keep_secret(
        &mut self,
        named: &[ProfileName],
        name: &str,
        value: &str,
        hosts: &[HostPattern],
        private: bool,
    ) -> Result<bool, Error> {
        let config = self.config().clone();
        let has_it = |profile: &_| config.profile(profile).secrets.user.contains_key(name);
        let mut profiles = ProfileName::or_usual(named);
        if hosts.is_empty() && config.names().iter().any(has_it) {
            profiles.retain(|profile| !named.is_empty() && !has_it(profile));
        }
        self.set_secret(&profiles, name, value, hosts)?;
        for profile in profiles.iter().filter(|profile| !matches!(config.egress(profile), Egress::Policy(_))) {
            hosts.iter().try_for_each(|host| self.ensure_allowed(profile, host, private))?;
        }
        Ok(!profiles.is_empty())
    }

    /// Takes an MCP server from `profiles`, saves, and forgets a sign-in that nothing needs now. Says whether any had it.
    pub fn drop_server(mut self, profiles: &[ProfileName], name: &str) -> Result<bool, Error> {
        let config = self.config().clone();
        let entry = config.server_entries()?.remove(name).unwrap_or_default();
        if !self.remove_server(profiles, name)? {
            return Ok(false);
        }
        self.save()?;
        if config.server_entries()?.values().all(|other| other["url"] != entry["url"]) {
            config.sign_in_of(&entry).iter().for_each(SignIn::forget);
        }
        Ok(true)
    }
}
