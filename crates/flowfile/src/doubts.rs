//! What a Flowfile may say, and its writer seldom means.

use flowstate_yaml::{Node, Style};

/// The [`Doubter`](flowstate_yaml::Doubter) of Flowfiles.
pub fn doubt(key: &str, scalar: &Node) -> Option<String> {
    let text = scalar.as_str()?;
    if key == "wait_until" && is_date(text) {
        let remedy = "write a time as `${'2030-01-31T09:00:00Z'}`";
        return Some(format!("this is read as arithmetic, not as a date, so the step will not wait; {remedy}"));
    }
    if key == "cron" && text.split_once('#').is_some_and(|(before, _)| before.ends_with(char::is_alphanumeric)) {
        return Some("`#` starts a comment here; for the second Monday of a month, write `0 9 8-14 * MON`".into());
    }
    let fence = text.trim_end_matches([' ', '\t']);
    let is_padded = fence != text && fence.rfind("${") == Some(0) && fence.ends_with('}');
    (scalar.style == Style::Block && is_padded)
        .then(|| "the spaces after this fence turn its value into text; remove them".into())
}

fn is_date(text: &str) -> bool {
    let is_part = |part: &str| (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    text.split(['-', '/']).count() == 3 && text.split(['-', '/']).all(is_part)
}
