//! The `buf.validate` rules of strings.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use flowstate_api::rules::{is_uri, is_uuid};
use flowstate_cel::Value;
use flowstate_engine::Constraint;
use regex::Regex;

use super::rules::{Rules, sizes};

const MAX_HOSTNAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

/// A field of StringRules, how it reads, and what it demands.
type Rule<Check> = (u32, &'static str, Check);

type Format = fn(&str) -> bool;

const FORMATS: [Rule<Format>; 8] = [
    (12, "an email address", |text| text.split_once('@').is_some_and(|(who, at)| !who.is_empty() && is_hostname(at))),
    (13, "a host name", is_hostname),
    (14, "an IP address", is_address::<IpAddr>),
    (15, "an IPv4 address", is_address::<Ipv4Addr>),
    (16, "an IPv6 address", is_address::<Ipv6Addr>),
    (17, "an absolute URI", is_uri),
    (21, "a host name or an IP address", |text| is_hostname(text) || is_address::<IpAddr>(text)),
    (22, "a UUID", is_uuid),
];

/// The check takes the text, then the rule's own.
type Comparison = fn(&str, &str) -> bool;

const COMPARISONS: [Rule<Comparison>; 5] = [
    (1, "exactly", |text, own| text == own),
    (7, "starts with", |text, own| text.starts_with(own)),
    (8, "ends with", |text, own| text.ends_with(own)),
    (9, "contains", |text, own| text.contains(own)),
    (23, "does not contain", |text, own| !text.contains(own)),
];

/// What the StringRules `rules` demand.
pub(super) fn constraints(rules: &Rules) -> Vec<Constraint> {
    let span = |[exact, least, most]: [u32; 3], unit, measure| {
        sizes(rules.count(exact).or(rules.count(least)), rules.count(exact).or(rules.count(most)), unit, measure)
    };
    let characters = span([19, 2, 3], "character", |value: &Value| value.as_str().map(|text| text.chars().count()));
    let bytes = span([20, 4, 5], "byte", |value: &Value| value.as_str().map(str::len));
    let compared = COMPARISONS.into_iter().filter_map(|(number, words, holds)| {
        let own = rules.text(number)?;
        Some(on_text(format!("{words} {own:?}"), move |text| holds(text, &own)))
    });
    let listed = [(10, "one of", true), (11, "none of", false)].into_iter().filter_map(|(number, words, wanted)| {
        let list = Some(rules.texts(number)).filter(|list| !list.is_empty())?;
        Some(on_text(format!("{words} {}", list.join(", ")), move |text| list.iter().any(|it| it == text) == wanted))
    });
    let formats = FORMATS.into_iter().filter(|(number, ..)| rules.flag(*number));
    let formats = formats.map(|(_, words, holds)| on_text(words.into(), holds));
    characters.chain(bytes).chain(rules.text(6).map(matching)).chain(compared).chain(listed).chain(formats).collect()
}

/// A pattern that cannot be compiled here is left to the plugin.
fn matching(pattern: String) -> Constraint {
    let phrase = format!("matches {pattern}");
    let regex = LazyLock::new(move || Regex::new(&pattern).ok());
    on_text(phrase, move |text| regex.as_ref().is_none_or(|regex| regex.is_match(text)))
}

fn on_text(phrase: String, holds: impl Fn(&str) -> bool + Send + Sync + 'static) -> Constraint {
    Constraint::new(phrase, move |value| value.as_str().is_none_or(&holds))
}

fn is_hostname(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=MAX_LABEL_BYTES).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte == b'-' || byte.is_ascii_alphanumeric())
    };
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= MAX_HOSTNAME_BYTES && name.split('.').all(is_label)
}

/// An IPv6 address may have a zone after `%`.
fn is_address<A: std::str::FromStr>(text: &str) -> bool {
    text.split_once('%').filter(|_| text.contains(':')).map_or(text, |(address, _)| address).parse::<A>().is_ok()
}
