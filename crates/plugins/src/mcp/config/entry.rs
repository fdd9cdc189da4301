//! Reads the keys of one server's entry.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flowstate_cel::parse_duration;
use flowstate_tasks::{Endpoint, Scrubber};
use flowstate_yaml::{Kind, Mapping, Node, Pair, Reader, quote};
use http::{HeaderName, HeaderValue};

use super::{DEFAULT_START_TIMEOUT, NETWORK_VARIABLES, ReadFile, TYPES, Transport};
use crate::mcp::variables::Variables;
use crate::mcp::{credentials, env_file};

pub(super) struct Entry<'a> {
    pub(super) reader: &'a mut Reader,
    pub(super) keys: Mapping<'a>,
    pub(super) variables: &'a Variables<'a>,
    pub(super) credentials: Scrubber,
    /// The variables or headers that the entry sets, or removes.
    pub(super) written: BTreeMap<String, Option<String>>,
}

impl<'a> Entry<'a> {
    pub(super) fn transport(&mut self, server: &Pair, folder: &Path, read: &mut ReadFile<'_>) -> Option<Transport> {
        if let Some(node) = self.keys.present("type").or(self.keys.present("transportType"))
            && let Some(kind) = self.reader.text(node, "`type`")
            && !TYPES.contains(&&*kind.to_ascii_lowercase().replace(['-', '_'], ""))
        {
            let message = format!("the type {} is not supported; use stdio, or http for streamable HTTP", quote(kind));
            self.reader.error(node.span, message);
        }
        let url = ["url", "serverUrl", "httpUrl"].into_iter().find_map(|key| self.keys.present(key));
        match (self.keys.present("command"), url) {
            (Some(command), None) => self.stdio(command, folder, read),
            (None, Some(url)) => self.http(url),
            _ => {
                self.reader.error(server.key_span, "a server needs either a `command` or a `url`; give it one");
                None
            }
        }
    }

    fn stdio(&mut self, command: &Node, folder: &Path, read: &mut ReadFile<'_>) -> Option<Transport> {
        let args = self.keys.present("args").and_then(|args| self.reader.list(args, "`args`")).unwrap_or_default();
        let args: Vec<_> = args.iter().filter_map(|argument| self.value(argument, "an argument")).collect();
        args.iter().for_each(|argument| credentials::add_url(argument, &mut self.credentials));
        let env = self.environment(folder, read);
        let cwd = self.keys.present("cwd").and_then(|cwd| self.value(cwd, "`cwd`"));
        let cwd: PathBuf = folder.join(cwd.unwrap_or_default()).components().collect();
        let span = command.span;
        let command = PathBuf::from(self.value(command, "`command`")?.trim());
        if command.as_os_str().is_empty() {
            self.reader.error(span, "`command` is empty; name a program");
        }
        let command = if command.components().count() > 1 { cwd.join(command) } else { command };
        Some(Transport::Stdio { command, args, env, cwd })
    }

    /// What the server inherits, then its `envFile`, then its `env`, where null removes a variable.
    fn environment(&mut self, folder: &Path, read: &mut ReadFile<'_>) -> BTreeMap<String, String> {
        let names = flowstate_tasks::process::BASIC_VARIABLES
            .iter()
            .copied()
            .chain(["PATH", "LOGNAME", "SHELL", "TERM"])
            .chain(NETWORK_VARIABLES.split_whitespace());
        let mut env = BTreeMap::from_iter(names.filter_map(|name| Some((name.into(), (self.variables.lookup)(name)?))));
        env.values().for_each(|value| credentials::add_url(value, &mut self.credentials));
        for (name, value) in self.env_file(folder, read).unwrap_or_default() {
            credentials::add_setting(&name, &value, &mut self.credentials);
            self.written.insert(name, Some(value));
        }
        self.values("env");
        for (name, value) in self.written.clone() {
            match value {
                Some(value) => env.insert(name, value),
                None => env.remove(&name),
            };
        }
        env
    }

    fn env_file(&mut self, folder: &Path, read: &mut ReadFile<'_>) -> Option<Vec<(String, String)>> {
        let node = self.keys.present("envFile")?;
        let path = folder.join(self.value(node, "`envFile`")?);
        let variables = read(&path).and_then(|text| env_file::parse(&text));
        variables.map_err(|why| self.reader.error(node.span, format!("`envFile` cannot be used: {why}"))).ok()
    }

    fn http(&mut self, url: &Node) -> Option<Transport> {
        let mut headers = HashMap::new();
        for (pair, value) in self.values("headers") {
            let Some(value) = value else { continue };
            match (HeaderName::try_from(pair.key.trim()), HeaderValue::try_from(value.trim())) {
                // The transport sets these itself.
                (Ok(name), _) if ["accept", "content-type"].contains(&name.as_str()) => {}
                (Ok(name), Ok(value)) => drop(headers.insert(name, value)),
                _ => self.reader.error(pair.key_span, "a header needs a name without spaces, and a value on one line"),
            }
        }
        let text = self.value(url, "`url`")?;
        credentials::add_url(&text, &mut self.credentials);
        let endpoint = Endpoint::parse(&text);
        let endpoint = endpoint.map_err(|why| self.reader.error(url.span, format!("`url` cannot be used: {why}")));
        Some(Transport::Http { endpoint: endpoint.ok()?, headers })
    }

    /// Text with its variables filled in. A port or a switch is often written without quotes.
    pub(super) fn value(&mut self, node: &Node, what: &str) -> Option<String> {
        let expanded = match &node.kind {
            Kind::Int(number) => Ok(number.to_string()),
            Kind::Bool(truth) => Ok(truth.to_string()),
            _ => self.variables.expand(self.reader.text(node, what)?),
        };
        expanded.map_err(|why| self.reader.error(node.span, why)).ok()
    }

    fn values(&mut self, key: &str) -> Vec<(&'a Pair, Option<String>)> {
        let pairs = self.keys.present(key).and_then(|node| self.reader.pairs(node, &format!("`{key}`")));
        let read = |pair: &'a Pair| {
            let value = match pair.value.kind {
                Kind::Null => None,
                _ => Some(self.value(&pair.value, &quote(&pair.key))?),
            };
            self.written.insert(pair.key.clone(), value.clone());
            value.iter().for_each(|value| credentials::add_setting(&pair.key, value, &mut self.credentials));
            Some((pair, value))
        };
        pairs.unwrap_or_default().iter().filter_map(read).collect()
    }

    /// The names under all of `keys`, if any of those is there.
    pub(super) fn names(&mut self, keys: &[&str]) -> Option<BTreeSet<String>> {
        let lists = Vec::from_iter(keys.iter().filter_map(|key| Some((key, self.keys.get(key)?))));
        let names = lists.iter().flat_map(|(key, list)| self.list(list, &format!("`{key}`"))).collect();
        (!lists.is_empty()).then_some(names)
    }

    fn list(&mut self, list: &Node, what: &str) -> BTreeSet<String> {
        let items = self.reader.list(list, what).unwrap_or_default();
        items.iter().filter_map(|item| self.reader.text(item, "a name")).map(|name| name.trim().into()).collect()
    }

    pub(super) fn secret_inputs(&mut self) -> BTreeMap<String, BTreeSet<String>> {
        let what = r#"`secretInputs`, as in {"TOOL": ["INPUT"]},"#;
        let tools = self.keys.present("secretInputs").and_then(|node| self.reader.pairs(node, what));
        tools.unwrap_or_default().iter().map(|tool| (tool.key.clone(), self.list(&tool.value, "its inputs"))).collect()
    }

    pub(super) fn start_timeout(&mut self) -> Duration {
        let Some(node) = self.keys.present("startTimeout") else { return DEFAULT_START_TIMEOUT };
        let length = node.as_str().and_then(|text| parse_duration(text.trim()).ok()?.to_std());
        length.filter(|length| !length.is_zero()).unwrap_or_else(|| {
            self.reader.error(node.span, r#"`startTimeout` must be a positive duration, such as "30s" or "2m""#);
            DEFAULT_START_TIMEOUT
        })
    }
}
