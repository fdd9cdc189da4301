//! The keys that a server's entry may have.

use flowstate_cel::nearest;
use flowstate_yaml::Node;

const READ: [&str; 19] = [
    "command",
    "args",
    "env",
    "envFile",
    "cwd",
    "url",
    "headers",
    "type",
    "disabled",
    "tools",
    "secretInputs",
    "startTimeout",
    // What some hosts call the same things.
    "enabled",
    "serverUrl",
    "httpUrl",
    "transportType",
    "includeTools",
    "excludeTools",
    "disabledTools",
];

/// Keys that only a host has a use for, and that could be mistaken for a misspelling or a restriction.
const OF_HOSTS: [&str; 8] =
    ["alwaysAllow", "autoApprove", "dev", "timeout", "initTimeout", "trust", "auth", "headersHelper"];

/// A key with one of these in it may be meant to narrow what the server does.
const NARROWING: [&str; 9] = ["tool", "secret", "allow", "deny", "block", "clude", "able", "sandbox", "readonly"];

/// The keys that `entry` may have. Hosts keep adding keys, so an unknown one is ignored, unless that could offer more
/// than its writer meant to: a misspelt `tools` would offer everything.
pub(super) fn allowed(entry: &Node) -> Vec<&str> {
    let is_harmless = |key: &&str| {
        let lower = key.to_lowercase();
        OF_HOSTS.contains(key) || nearest(key, READ).is_none() && !NARROWING.iter().any(|word| lower.contains(word))
    };
    let written = entry.as_map().unwrap_or_default().iter().map(|pair| pair.key.as_str());
    READ.into_iter().chain(written.filter(is_harmless)).collect()
}
