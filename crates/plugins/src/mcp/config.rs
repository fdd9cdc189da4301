//! Reads the `mcpServers` JSON that agent hosts use, and the keys that narrow it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flowstate_cel::parse_duration;
use flowstate_tasks::{Endpoint, Scrubber};
use flowstate_yaml::{Kind, Mapping, Node, Pair, Problems, Reader, quote};
use http::{HeaderName, HeaderValue};
use serde_json::json;

use super::variables::{Lookup, expand};
use super::{credentials, jsonc, name_part};

const MAX_SERVERS: usize = 64;
const MAX_PREFIX_BYTES: usize = 64;
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(60);

/// Any other key is refused, since a misspelt `tools` would offer everything.
const KEYS: [&str; 22] = [
    "command",
    "args",
    "env",
    "cwd",
    "url",
    "headers",
    "type",
    "disabled",
    "tools",
    "secretInputs",
    "startTimeout",
    // What some hosts call the same things.
    "serverUrl",
    "httpUrl",
    "transportType",
    "includeTools",
    "excludeTools",
    "disabledTools",
    // What only a host has a use for.
    "alwaysAllow",
    "autoApprove",
    "description",
    "timeout",
    "trust",
];

/// The servers that a file names and does not disable.
pub struct Config(pub Vec<ServerConfig>);

/// How to reach one server, and what of it to offer.
pub struct ServerConfig {
    /// What comes before the dot in the names of its tasks.
    pub prefix: String,
    /// Differs whenever its entry does, so that an edit restarts only the servers that it changes.
    pub fingerprint: String,
    pub(super) transport: Transport,
    pub(super) start_timeout: Duration,
    /// By tool, the inputs that take a secret.
    pub(super) secret_inputs: BTreeMap<String, BTreeSet<String>>,
    /// Removes the credentials that the entry holds.
    pub(super) credentials: Scrubber,
    included: Option<BTreeSet<String>>,
    excluded: BTreeSet<String>,
}

pub(super) enum Transport {
    Stdio { command: PathBuf, args: Vec<String>, env: BTreeMap<String, String>, cwd: PathBuf },
    Http { endpoint: Endpoint, headers: HashMap<HeaderName, HeaderValue> },
}

impl ServerConfig {
    pub(super) fn offers(&self, tool: &str) -> bool {
        self.included.as_ref().is_none_or(|tools| tools.contains(tool)) && !self.excluded.contains(tool)
    }

    pub(super) fn named_tools(&self) -> impl Iterator<Item = &String> {
        self.included.iter().flatten().chain(&self.excluded).chain(self.secret_inputs.keys())
    }
}

impl Config {
    /// Reads a file that is in `folder`, where its commands also run. Its other top-level keys are the host's own.
    pub fn parse(bytes: &[u8], folder: &Path, lookup: Lookup<'_>) -> Result<Self, Problems> {
        jsonc::read(bytes, |reader, root| {
            let Some(section) = root.get("mcpServers").or_else(|| root.get("servers")) else {
                reader.error(root.span, r#"the file has no `mcpServers`; write {"mcpServers": {"NAME": {...}}}"#);
                return Self(Vec::new());
            };
            let mut servers = Vec::<ServerConfig>::new();
            for pair in reader.pairs(section, "`mcpServers`").unwrap_or_default() {
                let Some(server) = read_server(reader, pair, folder, lookup) else { continue };
                let fault = if servers.iter().any(|other| other.prefix == server.prefix) {
                    format!("another server's tasks are also `{}.*`; rename one", server.prefix)
                } else if server.prefix.len() > MAX_PREFIX_BYTES {
                    format!("a server's name may have {MAX_PREFIX_BYTES} characters; shorten it")
                } else if servers.len() == MAX_SERVERS {
                    format!("a file may name {MAX_SERVERS} servers; disable some")
                } else {
                    servers.push(server);
                    continue;
                };
                reader.error(pair.key_span, fault);
            }
            servers.sort_by(|a, b| a.prefix.cmp(&b.prefix));
            Self(servers)
        })
    }
}

fn read_server(reader: &mut Reader, pair: &Pair, folder: &Path, lookup: Lookup<'_>) -> Option<ServerConfig> {
    if is_flow_itself(&pair.value) {
        return None;
    }
    let keys = reader.mapping(&pair.value, &format!("the server {}", quote(&pair.key)), &KEYS)?;
    if keys.present("disabled").and_then(|node| reader.bool(node, "`disabled`")) == Some(true) {
        return None;
    }
    let mut entry = Entry { reader, keys, lookup, credentials: Scrubber::default(), written: BTreeMap::new() };
    let transport = entry.transport(pair, folder);
    let included = entry.names(&["tools", "includeTools"]).filter(|tools| !tools.contains("*"));
    let excluded = entry.names(&["excludeTools", "disabledTools"]).unwrap_or_default();
    let secret_inputs = entry.secret_inputs();
    let start_timeout = entry.start_timeout();
    let prefix = name_part(&pair.key);
    let transport = transport?;
    let place = match &transport {
        Transport::Stdio { command, args, cwd, .. } => json!([command.to_string_lossy(), args, cwd.to_string_lossy()]),
        Transport::Http { endpoint, .. } => json!(endpoint.url().as_str()),
    };
    let fingerprint =
        json!([prefix, place, entry.written, included, excluded, secret_inputs, start_timeout]).to_string();
    let credentials = entry.credentials;
    Some(ServerConfig { prefix, fingerprint, transport, start_timeout, secret_inputs, credentials, included, excluded })
}

/// A host's file also starts `flow mcp --mcp-config` on that same file, which would start itself without end.
fn is_flow_itself(server: &Node) -> bool {
    let arguments = server.get("args").and_then(Node::as_list).unwrap_or_default();
    arguments.iter().filter_map(Node::as_str).any(|argument| argument.contains("--mcp-config"))
        || server.get("env").is_some_and(|env| env.get("FLOWSTATE_MCP_CONFIG").is_some())
}

struct Entry<'a> {
    reader: &'a mut Reader,
    keys: Mapping<'a>,
    lookup: Lookup<'a>,
    credentials: Scrubber,
    /// `env` or `headers`, with no variable filled in.
    written: BTreeMap<String, String>,
}

impl<'a> Entry<'a> {
    fn transport(&mut self, server: &Pair, folder: &Path) -> Option<Transport> {
        if let Some(node) = self.keys.present("type").or(self.keys.present("transportType"))
            && let Some(kind) = self.reader.text(node, "`type`")
            && !["stdio", "http", "streamablehttp"].contains(&&*kind.to_ascii_lowercase().replace(['-', '_'], ""))
        {
            let message = format!("the type {} is not supported; use stdio, or http for streamable HTTP", quote(kind));
            self.reader.error(node.span, message);
        }
        let url = ["url", "serverUrl", "httpUrl"].into_iter().find_map(|key| self.keys.present(key));
        match (self.keys.present("command"), url) {
            (Some(command), None) => self.stdio(command, folder),
            (None, Some(url)) => self.http(url),
            _ => {
                self.reader.error(server.key_span, "a server needs either a `command` or a `url`; give it one");
                None
            }
        }
    }

    fn stdio(&mut self, command: &Node, folder: &Path) -> Option<Transport> {
        let args = self.keys.present("args").and_then(|args| self.reader.list(args, "`args`")).unwrap_or_default();
        let args: Vec<_> = args.iter().filter_map(|argument| self.value(argument, "an argument")).collect();
        args.iter().for_each(|argument| credentials::add_url(argument, &mut self.credentials));
        let inherited = crate::platform::INHERITED.iter().filter_map(|&name| Some((name.into(), (self.lookup)(name)?)));
        let mut env = BTreeMap::from_iter(inherited);
        env.extend(self.values("env").into_iter().map(|(pair, value)| (pair.key.clone(), value)));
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

    fn http(&mut self, url: &Node) -> Option<Transport> {
        let mut headers = HashMap::new();
        for (pair, value) in self.values("headers") {
            match (HeaderName::try_from(pair.key.trim()), HeaderValue::try_from(value.trim())) {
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
    fn value(&mut self, node: &Node, what: &str) -> Option<String> {
        let expanded = match &node.kind {
            Kind::Int(number) => Ok(number.to_string()),
            Kind::Bool(truth) => Ok(truth.to_string()),
            _ => expand(self.reader.text(node, what)?, self.lookup),
        };
        expanded.map_err(|why| self.reader.error(node.span, why)).ok()
    }

    fn values(&mut self, key: &str) -> Vec<(&'a Pair, String)> {
        let pairs = self.keys.present(key).and_then(|node| self.reader.pairs(node, &format!("`{key}`")));
        let read = |pair: &'a Pair| {
            let value = self.value(&pair.value, &quote(&pair.key).to_string())?;
            self.written.insert(pair.key.clone(), pair.value.as_str().unwrap_or(&value).into());
            credentials::add_setting(&pair.key, &value, &mut self.credentials);
            Some((pair, value))
        };
        pairs.unwrap_or_default().iter().filter_map(read).collect()
    }

    /// The names under all of `keys`, if any of those is there.
    fn names(&mut self, keys: &[&str]) -> Option<BTreeSet<String>> {
        let lists = Vec::from_iter(keys.iter().filter_map(|key| Some((key, self.keys.get(key)?))));
        let names = lists.iter().flat_map(|(key, list)| self.list(list, &format!("`{key}`"))).collect();
        (!lists.is_empty()).then_some(names)
    }

    fn list(&mut self, list: &Node, what: &str) -> BTreeSet<String> {
        let items = self.reader.list(list, what).unwrap_or_default();
        items.iter().filter_map(|item| self.reader.text(item, "a name")).map(|name| name.trim().into()).collect()
    }

    fn secret_inputs(&mut self) -> BTreeMap<String, BTreeSet<String>> {
        let what = r#"`secretInputs`, as in {"TOOL": ["INPUT"]},"#;
        let tools = self.keys.present("secretInputs").and_then(|node| self.reader.pairs(node, what));
        tools.unwrap_or_default().iter().map(|tool| (tool.key.clone(), self.list(&tool.value, "its inputs"))).collect()
    }

    fn start_timeout(&mut self) -> Duration {
        let Some(node) = self.keys.present("startTimeout") else { return DEFAULT_START_TIMEOUT };
        let length = node.as_str().and_then(|text| parse_duration(text.trim()).ok()?.to_std());
        length.filter(|length| !length.is_zero()).unwrap_or_else(|| {
            self.reader.error(node.span, r#"`startTimeout` must be a positive duration, such as "30s" or "2m""#);
            DEFAULT_START_TIMEOUT
        })
    }
}
