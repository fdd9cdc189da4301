//! Checks `federation:`. Nothing uses the section yet, but its mistakes are reported now and not after an upgrade.

use std::collections::BTreeSet;
use std::time::Duration;

use flowstate_cel::{Type, format_duration};
use flowstate_tasks::rules::{self, Rules};
use flowstate_yaml::{Node, Reader, quote};

use super::fields::{Fields, checked, duration, issuer_url, list, url, word};

const KEYS: [&str; 6] = ["issuer", "assertion_lifetime", "jwks_path", "key_retention", "declared_claims", "targets"];

/// Each kind of target, with the keys that it needs and those that it may have.
const KINDS: [(&str, &[&str], &[&str]); 4] = [
    ("token_exchange", &["token_url", "audience"], &["target_audience", "resource", "scopes", "requested_token_type"]),
    ("client_credentials", &["token_url", "client_id"], &["audience", "scopes"]),
    (
        "gcp",
        &["audience"],
        &["assertion_audience", "service_account_email", "scopes", "lifetime", "endpoint", "iam_endpoint"],
    ),
    ("aws", &["role_arn"], &["audience", "region", "endpoint", "duration", "session_policy", "session_policy_arns"]),
];

pub(super) fn check(reader: &mut Reader, node: &Node, what: &str) -> Option<()> {
    let mut section = Fields::of(reader, node, what, &[KEYS.as_slice(), &rules::KEYS].concat())?;
    section.required("issuer", issuer_url);
    for key in ["assertion_lifetime", "jwks_path", "key_retention", "declared_claims"] {
        section.optional(key, |reader, node, what| check_value(reader, node, what, key));
    }
    Rules::read(section.reader, section.mapping, |_| {
        let workload = Type::Map(Type::String.into(), Type::Dyn.into());
        rules::checker().declare("target", Type::String).declare("audience", Type::String).declare("workload", workload)
    });
    section.optional("targets", |reader, node, what| {
        let mut names = BTreeSet::new();
        reader.list(node, what)?.iter().for_each(|target| _ = check_target(reader, target, &mut names));
        Some(())
    });
    Some(())
}

fn check_target(reader: &mut Reader, node: &Node, names: &mut BTreeSet<String>) -> Option<()> {
    let kinds = KINDS.map(|(kind, ..)| kind);
    let mut target = Fields::of(reader, node, "a target", &[&["name"], kinds.as_slice()].concat())?;
    if let Some(name) = target.required("name", word).and_then(|name| names.replace(name)) {
        target.refuse("name", format!("two targets are named {}; rename one", quote(&name)));
    }
    if kinds.iter().filter(|kind| target.has(kind)).count() != 1 {
        target.reader.error(node.span, format!("a target needs exactly one of {}", kinds.join(", ")));
    }
    for (kind, required, optional) in KINDS {
        target.optional(kind, |reader, node, what| {
            let mut fields = Fields::of(reader, node, what, &[required, optional].concat())?;
            required
                .iter()
                .for_each(|key| _ = fields.required(key, |reader, node, what| check_value(reader, node, what, key)));
            optional
                .iter()
                .for_each(|key| _ = fields.optional(key, |reader, node, what| check_value(reader, node, what, key)));
            Some(())
        });
    }
    Some(())
}

fn check_value(reader: &mut Reader, node: &Node, what: &str, key: &str) -> Option<()> {
    let (least, most) = match key {
        "assertion_lifetime" => (Duration::ZERO, Duration::from_hours(1)),
        "duration" => (Duration::from_mins(15), Duration::from_hours(12)),
        "lifetime" | "key_retention" => return duration(reader, node, what).map(drop),
        "scopes" | "session_policy_arns" | "declared_claims" => return list(word)(reader, node, what).map(drop),
        "token_url" | "endpoint" | "iam_endpoint" => return url(reader, node, what).map(drop),
        _ => return word(reader, node, what).map(drop),
    };
    let fits = (least..=most).contains(&duration(reader, node, what)?);
    let fault = || format!("{what} must be from {} to {}", format_duration(least), format_duration(most));
    checked(reader, node, fits.then_some(()).ok_or_else(fault))
}
