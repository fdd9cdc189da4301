//! How each kind of name is spelled, and which names are taken.

/// The names that every expression in a step can read.
pub(crate) const ROOTS: [&str; 5] = ["steps", "vars", "inputs", "run", "trigger"];

/// The words that CEL cannot read even after a dot.
pub(crate) const KEYWORDS: [&str; 4] = ["true", "false", "null", "in"];

/// Whether CEL cannot read it as a bare name.
pub(crate) fn is_reserved(word: &str) -> bool {
    KEYWORDS.contains(&word) || flowstate_cel::RESERVED.contains(&word)
}

pub(crate) const MAX_SIGNAL_BYTES: usize = 128;

fn is_spelled(name: &str, first: impl Fn(u8) -> bool, marks: &[u8]) -> bool {
    name.bytes().next().is_some_and(first) && name.bytes().all(|c| c.is_ascii_alphanumeric() || marks.contains(&c))
}

pub(crate) fn is_identifier(name: &str) -> bool {
    is_spelled(name, |c| !c.is_ascii_digit(), b"_")
}

/// Whether an expression can write `name` after a dot.
pub(crate) fn is_selectable(name: &str) -> bool {
    is_identifier(name) && !KEYWORDS.contains(&name)
}

pub(crate) fn is_workflow(name: &str) -> bool {
    is_spelled(name, |_| true, b"_-")
}

pub(crate) fn is_signal(name: &str) -> bool {
    name.len() <= MAX_SIGNAL_BYTES && is_spelled(name, |c| c.is_ascii_alphanumeric(), b"_-")
}

pub(crate) fn is_task(name: &str) -> bool {
    name.splitn(2, '.').all(|part| is_spelled(part, |c| c.is_ascii_alphabetic(), b"_-"))
}

/// `name` with its words joined by `mark`, in place of whatever else stands between them.
pub(crate) fn joined_by(name: &str, mark: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(mark)
}

/// The dot-separated numbers of a version such as `1.4.0`, none of them with a leading zero.
pub(crate) fn version<const N: usize>(text: &str) -> Option<[u64; N]> {
    let number = |part: &str| part.parse().ok().filter(|number: &u64| number.to_string() == part);
    text.split('.').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Whether `name` can name a type or an error.
pub(crate) fn is_type(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether `name` can name a function or a module.
pub(crate) fn is_lower_camel(name: &str, max_bytes: usize) -> bool {
    name.len() <= max_bytes && is_spelled(name, |c| c.is_ascii_lowercase(), b"")
}
