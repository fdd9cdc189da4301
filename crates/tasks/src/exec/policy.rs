//! The exec policy: which programs an operator lets steps run, where, and with which variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_cel::{Map, Type, Value};
use flowstate_engine::{CommandCall, Identity};
use flowstate_yaml::{Mapping, Node, Options, Pair, Problems, Reader, quote};
use sha2::{Digest, Sha256};

use super::{Launch, MAX_OUTPUT_BYTES, check_variable, is_program_name};
use crate::egress::file::{size, timeout};
use crate::rules::{self, Rules};

const KEYS: [&str; 11] = [
    "executables",
    "executable_sha256",
    "roots",
    "env",
    "env_passthrough",
    "env_authored",
    "timeout",
    "max_output_bytes",
    "allow",
    "deny",
    "rule_cost_limit",
];
const MAX_TIMEOUT: Duration = Duration::from_hours(1);

/// What an exec policy file allows. The default allows nothing.
#[derive(Clone, Debug, Default)]
pub struct ExecPolicy {
    executables: BTreeMap<String, PathBuf>,
    digests: BTreeMap<String, String>,
    roots: Vec<PathBuf>,
    env: BTreeMap<String, String>,
    authored: BTreeSet<String>,
    timeout: Duration,
    max_output_bytes: u64,
    rules: Rules,
}

impl ExecPolicy {
    /// Reads a policy file, and checks the programs and directories that it names.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        flowstate_yaml::read(bytes, Options { aliases: true }, |reader, root| {
            let section = reader
                .mapping(root, "the exec policy", &["exec"])
                .and_then(|file| reader.required(file, "the exec policy", "exec"));
            let keys = section.and_then(|section| reader.mapping(section, "`exec`", &KEYS));
            keys.map(|keys| Self::read(reader, keys)).unwrap_or_default()
        })
    }

    fn read(reader: &mut Reader, keys: Mapping<'_>) -> Self {
        let mut policy = Self::default();
        entries(reader, keys, "executables", |name, path| {
            if !is_program_name(name) {
                return Err("a name has letters, digits, `.`, `_`, `+` and `-`".into());
            }
            let path = existing(path)?;
            check_file(&path, None).map(|()| drop(policy.executables.insert(name.into(), path)))
        });
        entries(reader, keys, "executable_sha256", |name, digest| {
            check_file(policy.executables.get(name).ok_or("it is not under `executables`")?, Some(digest))?;
            policy.digests.insert(name.into(), digest.into());
            Ok(())
        });
        items(reader, keys, "roots", |root| {
            policy.roots.push(Some(existing(root)?).filter(|root| root.is_dir()).ok_or("it is not a directory")?);
            Ok(())
        });
        items(reader, keys, "env_passthrough", |name| {
            check_variable(name).map(|()| policy.env.extend(std::env::var(name).map(|value| (name.into(), value))))
        });
        entries(reader, keys, "env", |name, value| {
            check_variable(name).map(|()| drop(policy.env.insert(name.into(), value.into())))
        });
        items(reader, keys, "env_authored", |name| {
            check_variable(name).map(|()| _ = policy.authored.insert(name.into()))
        });
        policy.timeout = bounded(reader, keys, "timeout", timeout, MAX_TIMEOUT, "1h");
        policy.max_output_bytes = bounded(reader, keys, "max_output_bytes", size, MAX_OUTPUT_BYTES, "128KiB");
        policy.rules = Rules::read(reader, keys, |_| {
            let checker = ["name", "executable", "dir"]
                .into_iter()
                .fold(rules::checker(), |it, name| it.declare(name, Type::String));
            checker.declare("argv", Type::list_of(Type::String)).declare("env_keys", Type::list_of(Type::String))
        });
        policy
    }

    pub(super) fn judge(&self, call: &CommandCall, identity: &Identity) -> Result<Launch, Refusal> {
        let name = &call.argv[0];
        let program = self.executables.get(name).ok_or_else(|| format!("{name} is not among its `executables`"))?;
        if !self.roots.iter().any(|root| Path::new(&call.dir).starts_with(root)) {
            return Err("dir is under none of its `roots`".into());
        }
        if let Some(name) = call.variables.iter().find(|name| !self.authored.contains(*name)) {
            return Err(format!("the variable {name} is not in its `env_authored`").into());
        }
        let list = |texts: Vec<&String>| Value::List(texts.into_iter().map(|text| text.as_str().into()).collect());
        let scope = Map::from_iter([
            ("argv", list(call.argv.iter().collect())),
            ("name", name.as_str().into()),
            ("executable", program.to_string_lossy().into_owned().into()),
            ("dir", call.dir.as_str().into()),
            ("env_keys", list(Vec::from_iter(BTreeSet::from_iter(self.env.keys().chain(&call.variables))))),
            ("identity", identity.to_value()),
        ]);
        self.rules.judge(&scope).map_err(|why| why.to_string())?;
        Ok(Launch {
            program: program.clone(),
            sha256: self.digests.get(name).cloned(),
            env: self.env.clone(),
            timeout: Some(self.timeout),
            max_output_bytes: self.max_output_bytes,
        })
    }
}

/// Checks that `program` is safe to run, and has the digest `sha256` if there is one.
pub(super) fn check_file(program: &Path, sha256: Option<&str>) -> Result<(), Refusal> {
    let unreadable = |error: std::io::Error| format!("{}: {error}", program.display());
    crate::process::check_program(&program.metadata().map_err(unreadable)?)?;
    let Some(wanted) = sha256 else { return Ok(()) };
    let found = hex::encode(Sha256::digest(std::fs::read(program).map_err(unreadable)?));
    if found == wanted { Ok(()) } else { Err(format!("its SHA-256 is {found}").into()) }
}

fn existing(path: &str) -> Result<PathBuf, Refusal> {
    if !Path::new(path).is_absolute() {
        return Err("write an absolute path".into());
    }
    dunce::canonicalize(path).map_err(|error| format!("{path}: {error}").into())
}

/// Gives `take` each name and text of the mapping under `key`, and reports what it refuses.
fn entries(reader: &mut Reader, keys: Mapping<'_>, key: &str, mut take: impl FnMut(&str, &str) -> Result<(), Refusal>) {
    let pairs = keys.present(key).and_then(|node| reader.pairs(node, &format!("`{key}`")));
    for Pair { key: name, value, .. } in pairs.unwrap_or_default() {
        if let Some(Err(why)) = reader.text(value, &quote(name)).map(|text| take(name, text)) {
            reader.error(value.span, format!("{} under `{key}` cannot be used: {why}", quote(name)));
        }
    }
}

/// The same for a list of texts.
fn items(reader: &mut Reader, keys: Mapping<'_>, key: &str, mut take: impl FnMut(&str) -> Result<(), Refusal>) {
    let what = format!("`{key}`");
    for node in keys.present(key).and_then(|node| reader.list(node, &what)).unwrap_or_default() {
        if let Some(Err(why)) = reader.text(node, &what).map(&mut take) {
            reader.error(node.span, format!("this item of {what} cannot be used: {why}"));
        }
    }
}

fn bounded<T: Default + PartialOrd>(
    reader: &mut Reader,
    keys: Mapping<'_>,
    key: &str,
    read: fn(&mut Reader, &Node, &str) -> Option<T>,
    most: T,
    most_in_words: &str,
) -> T {
    let Some(node) = reader.required(keys, "`exec`", key) else { return T::default() };
    let value = read(reader, node, &format!("`{key}`")).unwrap_or_default();
    if value > most {
        reader.error(node.span, format!("`{key}` may be at most {most_in_words}"));
    }
    value
}
