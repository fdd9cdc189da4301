//! Editing the configuration and the files beside it. Comments and layout are kept, and a fault changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use flowstate_plugins::mcp::{MAX_SERVERS, ServerConfig};
use flowstate_tasks::grants::HostPattern;
use serde_json::{Map, Value, json};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike};

use crate::config::{Config, HostEntry, Parsed};
use crate::files::{CONFIG_FILE, Files, MAX_FILE_MEBIBYTES, SECRETS, SERVICE_PORT, SIGN_INS, TOOLS};
use crate::notify::PublicUrl;
use crate::toml_text::{self, set};
use crate::{CommandEntry, Egress, Error, ModelEntry, ProfileName, Words, default_config_path, replace_file};

/// An edit in the making. It keeps other editors waiting, and writes nothing until it is saved.
pub struct Editor {
    config: Config,
    text: String,
    document: DocumentMut,
    /// What the files beside it are to hold, once they have been read.
    secrets: Option<BTreeMap<String, String>>,
    servers: Option<Map<String, Value>>,
    _lock: File,
}

impl Editor {
    /// Opens the file at `path`, or else the default one. It need not exist.
    pub fn open(path: Option<&Path>) -> Result<Self, Error> {
        let path = path.map(PathBuf::from).or_else(default_config_path);
        let path = path.ok_or_else(|| Error::Unusable("you have no configuration folder; name a file".into()))?;
        let lock_path = path.with_added_extension("lock");
        let lock = || {
            std::fs::create_dir_all(std::path::absolute(&path)?.with_file_name(""))?;
            let file = File::options().write(true).create(true).truncate(false).open(&lock_path)?;
            file.lock().map(|()| file)
        };
        let lock = lock().map_err(|source| Error::Unwritable { path: lock_path.clone(), source })?;
        let text = Files::default().text_if_any(CONFIG_FILE, &path)?;
        let config = Config::parse(&path, &text)?;
        let document = text.parse().map_err(|error| Error::Unusable(format!("{}: {error}", path.display())))?;
        Ok(Self { config, text, document, secrets: None, servers: None, _lock: lock })
    }

    /// The configuration as it was opened.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Lets `profile` reach `host`. The methods of `entry` replace any earlier ones; a rate and `private` stay.
    pub fn allow(&mut self, profile: &ProfileName, host: &HostPattern, entry: &HostEntry) -> Result<(), Error> {
        if let Egress::Policy(path) = self.config.egress(profile) {
            return Err(Error::Unusable(format!(
                "the profile `{profile}` takes its hosts from {}; edit that file, or name it as the profile's `ceiling` in place of `egress.policy`",
                path.display()
            )));
        }
        let old = self.config.profile(profile).hosts.remove(&Parsed(host.clone())).unwrap_or_default();
        let mut written = InlineTable::new();
        if let Some(methods) = &entry.methods {
            written.insert("methods", Array::from_iter(methods.iter().map(|method| &method.0.0)).into());
        }
        if let Some(rate) = entry.rate.as_ref().or(old.rate.as_ref()) {
            written.insert("rate", rate.0.to_string().into());
        }
        if entry.private || old.private {
            written.insert("private", true.into());
        }
        let section = self.section(profile);
        remove_items(section, "revoked", |item| is_host(item, host));
        let hosts = table(section, "hosts");
        let key =
            hosts.iter().map(|(key, _)| key).find(|key| is_host(key, host)).map_or(host.to_string(), String::from);
        set(hosts, &key, written.into());
        Ok(())
    }

    /// As [`Self::allow`], but a grant of this very host keeps its limits.
    pub fn ensure_allowed(&mut self, profile: &ProfileName, host: &HostPattern, private: bool) -> Result<(), Error> {
        let old = self.config.profile(profile).hosts;
        let old =
            old.iter().filter(|(pattern, _)| pattern.0.covers(host)).min_by_key(|(pattern, _)| pattern.0 != *host);
        let methods = old.and_then(|(_, entry)| entry.methods.clone());
        self.allow(profile, host, &HostEntry { methods, rate: None, private })
    }

    /// Keeps `profile` from reaching `host`, and says whether that changes anything.
    pub fn revoke(&mut self, profile: &ProfileName, host: &HostPattern) -> bool {
        let old = self.config.profile(profile);
        let is_covered = |key: &str| key.parse().is_ok_and(|granted| host.covers(&granted));
        let had_grants = old.hosts.keys().any(|granted| host.covers(&granted.0));
        let by_default = match self.config.egress(profile) {
            Egress::None | Egress::Policy(_) => false,
            Egress::Public => host.class().is_none(),
            Egress::PublicAndLoopback => true,
        };
        let by_wildcard = old.hosts.keys().any(|granted| granted.0.covers(host) && !host.covers(&granted.0));
        let must_be_listed = (by_default || by_wildcard) && !old.revoked.iter().any(|revoked| revoked.0.covers(host));
        if had_grants {
            let hosts = table(self.section(profile), "hosts");
            for key in Vec::from_iter(hosts.iter().map(|(key, _)| key.to_owned()).filter(|key| is_covered(key))) {
                hosts.remove(&key);
            }
        }
        if must_be_listed {
            add_item(self.section(profile), "revoked", &host.to_string());
        }
        had_grants || must_be_listed
    }

    /// Gives `profiles` the secret `name`, to be sent to `hosts`. Every profile that has it gets the new value.
    pub fn set_secret(
        &mut self,
        profiles: &[ProfileName],
        name: &str,
        value: &str,
        hosts: &[HostPattern],
    ) -> Result<(), Error> {
        self.secrets()?.insert(name.into(), value.into());
        for profile in profiles {
            let bound = table(table(self.section(profile), "secrets"), "user");
            set(bound, name, Array::from_iter(hosts.iter().map(HostPattern::to_string)).into());
        }
        Ok(())
    }

    /// Takes the secret `name` from `profiles`, and says whether any had it. Its value goes once no profile has it.
    pub fn remove_secret(&mut self, profiles: &[ProfileName], name: &str) -> Result<bool, Error> {
        let (losing, keeping) = self.holders(profiles, |it| it.secrets.user.contains_key(name));
        for profile in &losing {
            table(table(self.section(profile), "secrets"), "user").remove(name);
        }
        Ok(keeping == 0 && self.secrets()?.remove(name).is_some() || !losing.is_empty())
    }

    /// Gives `profiles` the MCP server `name`. Its `entry` replaces the one that every profile knows by that name.
    pub fn add_server(&mut self, profiles: &[ProfileName], name: &str, entry: Value) -> Result<(), Error> {
        let servers = self.servers()?;
        servers.insert(name.into(), entry);
        if servers.len() > MAX_SERVERS {
            return Err(Error::Unusable(format!("there may be {MAX_SERVERS} MCP servers; remove one first")));
        }
        profiles.iter().for_each(|profile| add_item(self.section(profile), "tools", name));
        Ok(())
    }

    /// Takes the MCP server `name` from `profiles`, and says whether any had it. Its entry goes once no profile has it.
    pub(crate) fn remove_server(&mut self, profiles: &[ProfileName], name: &str) -> Result<bool, Error> {
        let (losing, keeping) = self.holders(profiles, |it| it.tools.contains(name));
        for profile in &losing {
            remove_items(self.section(profile), "tools", |item| item == name);
        }
        Ok(keeping == 0 && self.servers()?.remove(name).is_some() || !losing.is_empty())
    }

    /// Lets `profile` run commands that start with `words`. The directories and variables of an earlier grant of those stay.
    pub fn allow_command(&mut self, profile: &ProfileName, words: &Words, entry: &CommandEntry) {
        let old = self.config.profile(profile).commands.remove(&Parsed(words.clone()));
        let both = || old.iter().chain([entry]);
        let roots = BTreeSet::from_iter(both().flat_map(|it| &it.roots).map(|root| root.display().to_string()));
        let env = BTreeSet::from_iter(both().flat_map(|it| &it.env).map(|name| &name.0.0));
        let mut written = InlineTable::new();
        written.insert("program", entry.program.display().to_string().into());
        written.insert("in", Array::from_iter(roots).into());
        written.extend((!env.is_empty()).then(|| ("env", Array::from_iter(env))));
        written.extend(entry.path.as_ref().map(|path| ("path", path)));
        let commands = table(self.section(profile), "commands");
        let key = command_keys(commands, |granted| granted == words).pop().unwrap_or_else(|| words.to_string());
        set(commands, &key, written.into());
    }

    /// Takes back the grants of `profile` that start with `words`, and says whether it had any.
    pub fn revoke_command(&mut self, profile: &ProfileName, words: &Words) -> bool {
        let is_meant = |granted: &Words| granted.0.starts_with(&words.0);
        let had_any = self.config.profile(profile).commands.keys().any(|granted| is_meant(&granted.0));
        if had_any {
            let commands = table(self.section(profile), "commands");
            command_keys(commands, is_meant).iter().for_each(|key| drop(commands.remove(key)));
        }
        had_any
    }

    /// Gives `profile` the model `name`, in place of any that it has by that name.
    pub fn add_model(&mut self, profile: &ProfileName, name: &str, entry: &ModelEntry) {
        let mut written =
            InlineTable::from_iter([("api", entry.api.0.as_str()), ("url", entry.url.0.as_str()), ("id", &entry.id)]);
        written.extend(entry.key.as_ref().map(|key| ("key", key.0.0.to_string())));
        written.extend(entry.private.then_some(("private", true)));
        written.extend(entry.rate.as_ref().map(|rate| ("rate", rate.0.to_string())));
        written.extend(entry.daily_tokens.map(|tokens| ("daily_tokens", i64::from(tokens))));
        set(table(self.section(profile), "models"), name, written.into());
    }

    /// Takes the model `name` from `profile`, and says whether it had that.
    pub fn remove_model(&mut self, profile: &ProfileName, name: &str) -> bool {
        self.config.profile(profile).models.contains_key(name)
            && table(self.section(profile), "models").remove(name).is_some()
    }

    /// Sets or removes the URL that the links to gates start with.
    pub fn set_public_url(&mut self, url: Option<&PublicUrl>) {
        match url {
            Some(url) => set(self.document.as_table_mut(), "public_url", url.to_string().into()),
            None => drop(self.document.remove("public_url")),
        }
    }

    /// Writes the edit. The configuration comes last, since it refers to the other files.
    pub fn save(self) -> Result<(), Error> {
        let text = toml_text::written_like(&self.document, &self.text);
        Config::parse(&self.config.path, &text)?;
        let secrets = self.secrets.map(|all| DocumentMut::from(Table::from_iter(all)).to_string());
        let servers = self.servers.map(|all| format!("{:#}\n", json!({"mcpServers": all})));
        let files = [
            (self.config.beside(SECRETS), secrets),
            (self.config.beside(TOOLS), servers),
            (self.config.path, Some(text).filter(|text| *text != self.text)),
        ];
        let files = Vec::from_iter(files.into_iter().filter_map(|(path, text)| Some((path, text?))));
        if let Some((path, _)) = files.iter().find(|(_, text)| text.len() as u64 > MAX_FILE_MEBIBYTES << 20) {
            return Err(Error::Unusable(format!(
                "{} would be over {MAX_FILE_MEBIBYTES} MiB; remove something from it first",
                path.display()
            )));
        }
        files.iter().try_for_each(|(path, text)| replace_file(path, text))
    }

    /// Of the profiles that have something, those among `profiles`, and how many others there are.
    fn holders(
        &self,
        profiles: &[ProfileName],
        has: impl Fn(&crate::Permissions) -> bool,
    ) -> (Vec<ProfileName>, usize) {
        let holders = self.config.names().into_iter().filter(|name| has(&self.config.profile(name)));
        let (among, others): (_, Vec<_>) = holders.partition(|name| profiles.contains(name));
        (among, others.len())
    }

    fn section(&mut self, profile: &ProfileName) -> &mut dyn TableLike {
        table(table(self.document.as_table_mut(), "profiles"), &profile.to_string())
    }

    fn secrets(&mut self) -> Result<&mut BTreeMap<String, String>, Error> {
        let read = self.secrets.take().map_or_else(|| Files::default().secrets(&self.config.beside(SECRETS)), Ok)?;
        Ok(self.secrets.insert(read))
    }

    fn servers(&mut self) -> Result<&mut Map<String, Value>, Error> {
        let read = self.servers.take().map_or_else(|| self.config.server_entries(), Ok)?;
        Ok(self.servers.insert(read))
    }
}

impl Config {
    /// The entries of the MCP servers that `flow tools` added, by name. They may hold credentials.
    pub fn server_entries(&self) -> Result<Map<String, Value>, Error> {
        let path = self.beside(TOOLS);
        let text = Files::default().text_if_any("an MCP configuration", &path)?;
        if text.trim().is_empty() {
            return Ok(Map::new());
        }
        let mut file: Value = serde_json::from_str(&text)
            .map_err(|error| Error::Unusable(format!("{}: {error}; mend it", path.display())))?;
        Ok(file.get_mut("mcpServers").and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default())
    }

    /// The folder with the tokens of the MCP servers that a person signed in to.
    pub fn sign_ins(&self) -> PathBuf {
        self.beside(SIGN_INS)
    }

    /// Tells every process which port the service has, so that no grant lets a workflow reach it.
    pub fn note_service_port(&self, port: Option<u16>) -> Result<(), Error> {
        let path = self.beside(SERVICE_PORT);
        match port {
            Some(port) => replace_file(&path, format!("{port}\n")),
            None => std::fs::remove_file(&path).map_err(|source| Error::Unwritable { path, source }),
        }
    }
}

/// The servers of an `mcpServers` file.
pub fn read_servers(path: &Path) -> Result<Vec<ServerConfig>, Error> {
    crate::load::read_servers(path, &mut Files::default())
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> &'a mut dyn TableLike {
    toml_text::table(parent, key).expect("the file was read as a configuration, where this is a table")
}

fn add_item(table: &mut dyn TableLike, key: &str, text: &str) {
    match table.get_mut(key).and_then(Item::as_array_mut) {
        Some(list) if list.iter().any(|item| item.as_str() == Some(text)) => {}
        Some(list) => list.push(text),
        None => set(table, key, Array::from_iter([text]).into()),
    }
}

fn remove_items(table: &mut dyn TableLike, key: &str, is_unwanted: impl Fn(&str) -> bool) {
    if let Some(list) = table.get_mut(key).and_then(Item::as_array_mut) {
        list.retain(|item| !item.as_str().is_some_and(&is_unwanted));
    }
}

fn is_host(written: &str, host: &HostPattern) -> bool {
    written.parse::<HostPattern>().is_ok_and(|written| written == *host)
}

fn command_keys(commands: &dyn TableLike, is_wanted: impl Fn(&Words) -> bool) -> Vec<String> {
    commands
        .iter()
        .map(|(key, _)| key.to_owned())
        .filter(|key| key.parse().is_ok_and(|words| is_wanted(&words)))
        .collect()
}
