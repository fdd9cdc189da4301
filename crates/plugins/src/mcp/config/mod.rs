//! Reads the `mcpServers` JSON that agent hosts use, and the keys that narrow it.

mod entry;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_tasks::{Endpoint, Scrubber};
use flowstate_yaml::{Kind, Lines, Node, Pair, Problems, Reader, quote};
use http::{HeaderName, HeaderValue};
use serde_json::json;
use sha2::{Digest, Sha256};

use self::entry::Entry;
use super::variables::{Lookup, Variables};
use super::{SignIn, credentials, jsonc, keys, name_part};

/// The most servers that one file names.
pub const MAX_SERVERS: usize = 64;
const MAX_PREFIX_BYTES: usize = 64;
const MAX_FAULTS_SHOWN: usize = 4;
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(60);

const TYPES: [&str; 5] = ["stdio", "local", "http", "streamablehttp", "remote"];

/// What a server is given beside the platform's variables, so that `npx` and `uvx` can reach their registries.
const NETWORK_VARIABLES: &str = "ALL_PROXY HTTPS_PROXY HTTP_PROXY NO_PROXY all_proxy https_proxy http_proxy no_proxy \
                                 NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE";

/// Gives the text of a file that an entry names.
type ReadFile<'a> = dyn FnMut(&Path) -> Result<String, Refusal> + 'a;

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
    /// Set if a person may have signed in to it.
    pub(super) sign_in: Option<Arc<SignIn>>,
    /// The variables or headers that the entry sets, or removes.
    written: BTreeMap<String, Option<String>>,
}

pub(super) enum Transport {
    Stdio {
        command: PathBuf,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: PathBuf,
    },
    Http {
        endpoint: Endpoint,
        headers: HashMap<HeaderName, HeaderValue>,
    },
    /// The entry is at fault, for this reason. The server is absent, and the rest of the file works.
    Unusable(String),
}

impl ServerConfig {
    fn unusable(prefix: String, why: String) -> Self {
        Self {
            fingerprint: json!([prefix, why]).to_string(),
            prefix,
            transport: Transport::Unusable(why),
            start_timeout: DEFAULT_START_TIMEOUT,
            secret_inputs: BTreeMap::new(),
            credentials: Scrubber::default(),
            included: None,
            excluded: BTreeSet::new(),
            sign_in: None,
            written: BTreeMap::new(),
        }
    }

    /// Sends the tokens that [`SignIn`] keeps in `folder`, if there are any for this server.
    pub fn use_sign_ins(&mut self, folder: &Path) {
        if let Transport::Http { endpoint, .. } = &self.transport {
            self.sign_in = Some(SignIn::new(folder, endpoint.url().as_str()).into());
            self.fingerprint += &folder.to_string_lossy();
        }
    }

    /// An entry that means the same in any file and under any environment, or why the server cannot be used.
    pub fn portable_entry(&self) -> Result<serde_json::Value, Refusal> {
        let plain = |text: &str| text.replace("${", "$${");
        let path = |path: &Path| plain(&path.to_string_lossy());
        let written = BTreeMap::from_iter(self.written.iter().map(|(name, value)| (name, value.as_deref().map(plain))));
        let mut entry = match &self.transport {
            Transport::Stdio { command, args, cwd, .. } => {
                let args = Vec::from_iter(args.iter().map(|argument| plain(argument)));
                json!({"command": path(command), "args": args, "cwd": path(cwd), "env": written})
            }
            Transport::Http { endpoint, .. } => json!({"url": plain(endpoint.url().as_str()), "headers": written}),
            Transport::Unusable(why) => return Err(why.clone().into()),
        };
        if let Some(included) = &self.included {
            entry["tools"] = json!(included);
        }
        if !self.excluded.is_empty() {
            entry["excludeTools"] = json!(self.excluded);
        }
        if !self.secret_inputs.is_empty() {
            entry["secretInputs"] = json!(self.secret_inputs);
        }
        if self.start_timeout != DEFAULT_START_TIMEOUT {
            entry["startTimeout"] = flowstate_cel::format_duration(self.start_timeout).into();
        }
        Ok(entry)
    }

    pub(super) fn offers(&self, tool: &str) -> bool {
        self.included.as_ref().is_none_or(|tools| tools.contains(tool)) && !self.excluded.contains(tool)
    }

    pub(super) fn named_tools(&self) -> impl Iterator<Item = &String> {
        self.included.iter().flatten().chain(&self.excluded).chain(self.secret_inputs.keys())
    }
}

impl Config {
    /// Reads a file that is in `folder`. Its other top-level keys are the host's own.
    pub fn parse(bytes: &[u8], folder: &Path, lookup: Lookup<'_>, read: &mut ReadFile<'_>) -> Result<Self, Problems> {
        jsonc::read(bytes, |reader, root, lines| {
            let section = ["mcpServers", "servers", "context_servers"].into_iter().find_map(|key| root.get(key));
            let Some(section) = section.or_else(|| root.get("mcp")?.get("servers")) else {
                reader.error(root.span, r#"the file has no `mcpServers`; write {"mcpServers": {"NAME": {...}}}"#);
                return Self(Vec::new());
            };
            let variables = Variables::new(root, folder, lookup);
            // VS Code resolves paths in the workspace.
            let folder = folder.parent().filter(|_| folder.ends_with(".vscode")).unwrap_or(folder);
            let mut servers = BTreeMap::<String, ServerConfig>::new();
            for pair in reader.pairs(section, "`mcpServers`").unwrap_or_default() {
                if is_flow_itself(&pair.value) || is_switched_off(&pair.value) {
                    continue;
                }
                if servers.len() == MAX_SERVERS {
                    reader.error(pair.key_span, format!("a file may name {MAX_SERVERS} servers; disable some"));
                    break;
                }
                let prefix = name_part(&pair.key);
                let mut faults = Reader::default();
                if servers.contains_key(&prefix) {
                    faults.error(pair.key_span, format!("another server's tasks are also `{prefix}.*`; rename one"));
                } else if prefix.len() > MAX_PREFIX_BYTES {
                    let fault = format!("a server's name may have {MAX_PREFIX_BYTES} characters; shorten it");
                    faults.error(pair.key_span, fault);
                }
                let server = read_server(&mut faults, pair, folder, &variables, read);
                let server = match (server, describe(faults, lines)) {
                    (Some(server), why) if why.is_empty() => server,
                    (_, why) => ServerConfig::unusable(prefix.clone(), why),
                };
                servers.insert(prefix, server);
            }
            Self(servers.into_values().collect())
        })
    }
}

/// The first few faults of an entry, each with its line and column.
fn describe(faults: Reader, lines: &Lines) -> String {
    let faults = faults.into_errors().into_iter().take(MAX_FAULTS_SHOWN);
    Vec::from_iter(faults.map(|fault| format!("{}: {}", lines.position(fault.span.start), fault.message))).join(". ")
}

fn read_server(
    reader: &mut Reader,
    pair: &Pair,
    folder: &Path,
    variables: &Variables<'_>,
    read: &mut ReadFile<'_>,
) -> Option<ServerConfig> {
    let keys = reader.mapping(&pair.value, &format!("the server {}", quote(&pair.key)), &keys::allowed(&pair.value))?;
    for key in ["disabled", "enabled"] {
        keys.present(key).and_then(|node| reader.bool(node, &format!("`{key}`")));
    }
    let mut entry = Entry { reader, keys, variables, credentials: Scrubber::default(), written: BTreeMap::new() };
    for password in variables.passwords() {
        credentials::add_setting("password", &password, &mut entry.credentials);
    }
    let transport = entry.transport(pair, folder, read);
    let included = entry.names(&["tools", "includeTools"]).filter(|tools| !tools.contains("*"));
    let excluded = entry.names(&["excludeTools", "disabledTools"]).unwrap_or_default();
    let secret_inputs = entry.secret_inputs();
    let start_timeout = entry.start_timeout();
    let prefix = name_part(&pair.key);
    let transport = transport?;
    let place = match &transport {
        Transport::Stdio { command, args, cwd, .. } => json!([command.to_string_lossy(), args, cwd.to_string_lossy()]),
        Transport::Http { endpoint, .. } => json!(endpoint.url().as_str()),
        Transport::Unusable(why) => json!(why),
    };
    let settings = hex::encode(Sha256::digest(json!(entry.written).to_string()));
    let fingerprint = json!([prefix, place, settings, included, excluded, secret_inputs, start_timeout]).to_string();
    let Entry { credentials, written, .. } = entry;
    Some(ServerConfig {
        prefix,
        fingerprint,
        transport,
        start_timeout,
        secret_inputs,
        credentials,
        included,
        excluded,
        sign_in: None,
        written,
    })
}

fn is_switched_off(server: &Node) -> bool {
    let is = |key, wanted| server.get(key).is_some_and(|node| matches!(node.kind, Kind::Bool(it) if it == wanted));
    is("disabled", true) || is("enabled", false)
}

/// A host's file also starts `flow mcp`, which may get its servers from that same file, and would start itself without end.
fn is_flow_itself(server: &Node) -> bool {
    let arguments = server.get("args").and_then(Node::as_list).unwrap_or_default();
    let program = server.get("command").and_then(Node::as_str).and_then(|command| Path::new(command).file_stem());
    program.is_some_and(|program| program == "flow") && arguments.len() == 1 && arguments[0].as_str() == Some("mcp")
        || arguments.iter().filter_map(Node::as_str).any(|argument| argument.contains("--mcp-config"))
        || server.get("env").is_some_and(|env| env.get("FLOWSTATE_MCP_CONFIG").is_some())
}
