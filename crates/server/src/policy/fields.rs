//! Reading the keys of one mapping, and the kinds of value that an auth policy has.

use std::time::Duration;

use flowstate_cel::parse_duration;
use flowstate_tasks::Endpoint;
use flowstate_yaml::{Kind, Mapping, Node, Reader, quote};

/// A mapping with known keys. As everywhere in a [`Reader`], `None` from a reading means that a fault was recorded.
pub(super) struct Fields<'r, 'n> {
    pub(super) reader: &'r mut Reader,
    pub(super) mapping: Mapping<'n>,
    what: &'n str,
}

impl<'r, 'n> Fields<'r, 'n> {
    pub(super) fn of(reader: &'r mut Reader, node: &'n Node, what: &'n str, keys: &[&str]) -> Option<Self> {
        Some(Self { mapping: reader.mapping(node, what, keys)?, reader, what })
    }

    pub(super) fn written(&self, key: &str) -> Option<&'n Node> {
        self.mapping.get(key)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.mapping.present(key).is_some()
    }

    pub(super) fn optional<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Reader, &Node, &str) -> Option<T>,
    ) -> Option<T> {
        read(self.reader, self.mapping.present(key)?, &format!("`{key}`"))
    }

    pub(super) fn required<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Reader, &Node, &str) -> Option<T>,
    ) -> Option<T> {
        let node = self.reader.required(self.mapping, self.what, key)?;
        read(self.reader, node, &format!("`{key}`"))
    }

    pub(super) fn refuse_blank(&mut self, keys: &[&str]) {
        for key in keys.iter().filter(|key| self.mapping.present(key).is_none()) {
            if let Some(node) = self.mapping.get(key) {
                self.reader.error(node.span, format!("`{key}` is blank; give it a value or remove it"));
            }
        }
    }

    /// Records a fault at the value of `key`, if it has one.
    pub(super) fn refuse(&mut self, key: &str, message: impl Into<String>) {
        if let Some(node) = self.mapping.present(key) {
            self.reader.error(node.span, message);
        }
    }
}

/// The value of `result`, or its error as a fault at `node`.
pub(super) fn checked<T>(reader: &mut Reader, node: &Node, result: Result<T, impl Into<String>>) -> Option<T> {
    result.map_err(|message| reader.error(node.span, message)).ok()
}

/// A string that is not blank.
pub(super) fn word(reader: &mut Reader, node: &Node, what: &str) -> Option<String> {
    let text = Some(reader.text(node, what)?).filter(|text| !text.trim().is_empty());
    checked(reader, node, text.map(str::to_owned).ok_or_else(|| format!("{what} is empty; give it a value")))
}

/// A string, number or boolean, as text.
pub(super) fn scalar(reader: &mut Reader, node: &Node, what: &str) -> Option<String> {
    match node.kind {
        Kind::Bool(value) => Some(value.to_string()),
        Kind::Int(value) => Some(value.to_string()),
        Kind::Uint(value) => Some(value.to_string()),
        // `1.10` would be compared as "1.1", so it must be quoted.
        Kind::Double(value) if value.to_string().len() == node.span.range().len() => Some(value.to_string()),
        _ => word(reader, node, what),
    }
}

/// A list of what `read` reads.
pub(super) fn list<T>(
    read: impl Fn(&mut Reader, &Node, &str) -> Option<T>,
) -> impl FnOnce(&mut Reader, &Node, &str) -> Option<Vec<T>> {
    move |reader, node, what| {
        let entry = format!("an entry of {what}");
        Some(reader.list(node, what)?.iter().filter_map(|item| read(reader, item, &entry)).collect())
    }
}

/// As [`list`], with at least one entry.
pub(super) fn some<T>(
    read: impl Fn(&mut Reader, &Node, &str) -> Option<T>,
) -> impl FnOnce(&mut Reader, &Node, &str) -> Option<Vec<T>> {
    move |reader, node, what| match node.as_list() {
        Some([]) => checked(reader, node, Err(format!("{what} is empty, so nothing can match it; list at least one"))),
        _ => list(read)(reader, node, what),
    }
}

/// As [`some`], for a key that restricts nothing when it is absent.
pub(super) fn restriction<T>(
    read: impl Fn(&mut Reader, &Node, &str) -> Option<T>,
) -> impl FnOnce(&mut Reader, &Node, &str) -> Option<Vec<T>> {
    move |reader, node, what| match node.as_list() {
        Some([]) => checked(reader, node, Err(format!("{what} is empty; list at least one, or remove the key"))),
        _ => list(read)(reader, node, what),
    }
}

/// One of `choices`.
pub(super) fn choice(choices: &'static [&'static str]) -> impl Fn(&mut Reader, &Node, &str) -> Option<&'static str> {
    move |reader, node, what| {
        let text = reader.text(node, what)?;
        let fault = || format!("{what} must be one of {}, not {}", choices.join(", "), quote(text));
        checked(reader, node, choices.iter().copied().find(|choice| *choice == text).ok_or_else(fault))
    }
}

pub(super) fn duration(reader: &mut Reader, node: &Node, what: &str) -> Option<Duration> {
    let text = scalar(reader, node, what)?;
    let fault = || format!("{what} must be a duration such as 10m or 1h, not {}", quote(&text));
    checked(reader, node, parse_duration(&text).ok().and_then(|length| length.to_std()).ok_or_else(fault))
}

/// An https URL, or an http one on loopback, with no credentials. It is kept as written.
pub(super) fn url(reader: &mut Reader, node: &Node, what: &str) -> Option<String> {
    let text = word(reader, node, what)?;
    let fault = match Endpoint::parse(&text) {
        Err(fault) => fault.to_string(),
        Ok(_) if text.contains(char::is_whitespace) => "it holds a space; remove it".into(),
        Ok(found) if !found.url().username().is_empty() || found.url().password().is_some() => {
            "it holds a user name or a password; remove them".into()
        }
        Ok(_) => return Some(text),
    };
    checked(reader, node, Err(format!("{what} cannot be used: {fault}")))
}

/// As [`url`], with no query or fragment.
pub(super) fn issuer_url(reader: &mut Reader, node: &Node, what: &str) -> Option<String> {
    let text = Some(url(reader, node, what)?).filter(|text| !text.contains(['?', '#']));
    checked(
        reader,
        node,
        text.ok_or_else(|| format!("{what} has a query or a fragment; write it as tokens have it in `iss`")),
    )
}
