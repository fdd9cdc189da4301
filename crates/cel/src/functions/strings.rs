//! Functions of text. Sizes and indexes count code points.

use super::{format, lists, mismatch, new_text, table};
use crate::Value::{self, Bool, Bytes, Int, List, Map, String as Text};
use crate::eval::Outcome;
use crate::{Budget, EvalError};

table! {
    "standard" {
        "size" [
            "(N) -> int for N in string bytes",
            "(list(T)) -> int",
            "(map(K, V)) -> int",
            "N.() -> int for N in string bytes",
            "list(T).() -> int",
            "map(K, V).() -> int",
        ] => Strict(size),
        "contains" ["string.(string) -> bool"] => Strict(contains),
        "startsWith" ["string.(string) -> bool"] => Strict(|args, budget| affix(args, budget, |s, a| s.starts_with(a))),
        "endsWith" ["string.(string) -> bool"] => Strict(|args, budget| affix(args, budget, |s, a| s.ends_with(a))),
    }
    "strings" {
        "charAt" ["string.(int) -> string"] => Strict(char_at),
        "indexOf" ["string.(string) -> int", "string.(string, int) -> int"] => Strict(index_of),
        "lastIndexOf" ["string.(string) -> int", "string.(string, int) -> int"] => Strict(last_index_of),
        "substring" ["string.(int) -> string", "string.(int, int) -> string"] => Strict(substring),
        "lowerAscii" ["string.() -> string"] => Strict(|args, budget| rewrite(args, budget, str::to_ascii_lowercase)),
        "upperAscii" ["string.() -> string"] => Strict(|args, budget| rewrite(args, budget, str::to_ascii_uppercase)),
        "trim" ["string.() -> string"] => Strict(trim),
        "reverse" ["string.() -> string"] => Strict(lists::reverse),
        "replace" ["string.(string, string) -> string", "string.(string, string, int) -> string"] => Strict(replace),
        "split" ["string.(string) -> list(string)", "string.(string, int) -> list(string)"] => Strict(split),
        "join" ["list(string).() -> string", "list(string).(string) -> string"] => Strict(join),
        "strings.quote" ["(string) -> string"] => Strict(quote),
        "format" ["string.(list(dyn)) -> string"] => Strict(format::format),
    }
}

fn size(args: &[Value], budget: &mut Budget) -> Outcome {
    let size = match args {
        [Text(text)] => budget.scan(text.len()).map(|()| text.chars().count())?,
        [Bytes(bytes)] => bytes.len(),
        [List(list)] => list.len(),
        [Map(map)] => map.len(),
        _ => return mismatch(),
    };
    Ok(Int(size as i64))
}

fn contains(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Text(text), Text(part)] = args else { return mismatch() };
    budget.scan(text.len() + part.len())?;
    Ok(Bool(text.contains(&**part)))
}

fn affix(args: &[Value], budget: &mut Budget, test: fn(&str, &str) -> bool) -> Outcome {
    let [Text(text), Text(part)] = args else { return mismatch() };
    budget.scan(text.len().min(part.len()))?;
    Ok(Bool(test(text, part)))
}

/// The byte offset of a code point, or of the end for an index equal to the size.
fn offset(text: &str, index: i64, budget: &mut Budget) -> Result<usize, EvalError> {
    let out_of_range = || EvalError::new(format!("index out of range: {index}"));
    let index = usize::try_from(index).ok().filter(|index| *index <= text.len()).ok_or_else(out_of_range)?;
    budget.scan(index)?;
    let mut rest = text.chars();
    if index > 0 {
        rest.nth(index - 1).ok_or_else(out_of_range)?;
    }
    Ok(text.len() - rest.as_str().len())
}

fn char_at(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Text(text), Int(index)] = args else { return mismatch() };
    let rest = &text[offset(text, *index, budget)?..];
    Ok(rest[..rest.ceil_char_boundary(1)].into())
}

fn position(text: &str, found: Option<usize>) -> Outcome {
    Ok(Int(found.map_or(-1, |at| text[..at].chars().count() as i64)))
}

fn index_of(args: &[Value], budget: &mut Budget) -> Outcome {
    let (text, part, from) = match args {
        [Text(text), Text(part)] => (text, part, 0),
        [Text(text), Text(part), Int(index)] => (text, part, offset(text, *index, budget)?),
        _ => return mismatch(),
    };
    budget.scan(text.len() + part.len())?;
    position(text, text[from..].find(&**part).map(|at| from + at))
}

fn last_index_of(args: &[Value], budget: &mut Budget) -> Outcome {
    let (text, part, latest) = match args {
        [Text(text), Text(part)] => (text, part, text.len()),
        [Text(text), Text(part), Int(index)] => (text, part, offset(text, *index, budget)?),
        _ => return mismatch(),
    };
    budget.scan(text.len() + part.len())?;
    position(text, text[..text.floor_char_boundary(latest + part.len())].rfind(&**part))
}

fn substring(args: &[Value], budget: &mut Budget) -> Outcome {
    let part = match args {
        [Text(text), Int(start)] => &text[offset(text, *start, budget)?..],
        [Text(_), Int(start), Int(end)] if start > end => {
            return Err(EvalError::new(format!("invalid substring range. start: {start}, end: {end}")));
        }
        [Text(text), Int(start), Int(end)] => &text[offset(text, *start, budget)?..offset(text, *end, budget)?],
        _ => return mismatch(),
    };
    new_text(part, budget)
}

/// Applies a change that keeps the text's length.
pub(super) fn rewrite(args: &[Value], budget: &mut Budget, change: fn(&str) -> String) -> Outcome {
    let [Text(text)] = args else { return mismatch() };
    budget.text(text.len())?;
    Ok(change(text).into())
}

fn trim(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Text(text)] = args else { return mismatch() };
    budget.scan(text.len())?;
    new_text(text.trim(), budget)
}

/// An optional last argument that limits a count; a negative one does not.
pub(super) fn limit(rest: &[Value]) -> Result<usize, EvalError> {
    match rest {
        [] => Ok(usize::MAX),
        [Int(count)] => Ok(usize::try_from(*count).unwrap_or(usize::MAX)),
        _ => mismatch(),
    }
}

fn replace(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Text(text), Text(old), Text(new), rest @ ..] = args else { return mismatch() };
    budget.scan(text.len() + old.len())?;
    let count = text.matches(&**old).take(limit(rest)?).count();
    budget.work(count as u64 * 2)?;
    budget.text((text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())))?;
    Ok(text.replacen(&**old, new, count).into())
}

fn split(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Text(text), Text(separator), rest @ ..] = args else { return mismatch() };
    let limit = limit(rest)?;
    // The parts are copies, which the cost model counts only by their number.
    budget.work(text.len() as u64 / 2 + separator.len() as u64)?;
    let mut parts = Vec::new();
    let mut keep = |part: &str| budget.elements(1).map(|()| parts.push(Value::from(part)));
    if separator.is_empty() {
        for (count, (at, c)) in (1..=limit).zip(text.char_indices()) {
            keep(if count == limit { &text[at..] } else { &text[at..at + c.len_utf8()] })?;
        }
    } else {
        text.splitn(limit, &**separator).try_for_each(keep)?;
    }
    Ok(parts.into())
}

fn join(args: &[Value], budget: &mut Budget) -> Outcome {
    let (list, separator) = match args {
        [List(list)] => (list, ""),
        [List(list), Text(separator)] => (list, &**separator),
        _ => return mismatch(),
    };
    budget.work(list.len() as u64)?;
    let not_text = |other: &Value| {
        EvalError::new(format!("join: the list holds {}; convert with `.map(x, string(x))`", other.type_name()))
    };
    let parts = list.iter().map(|part| part.as_str().ok_or_else(|| not_text(part))).collect::<Result<Vec<_>, _>>()?;
    let separators = separator.len().saturating_mul(parts.len().saturating_sub(1));
    budget.text(parts.iter().fold(separators, |length, part| length.saturating_add(part.len())))?;
    Ok(parts.join(separator).into())
}

fn quote(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Text(text)] = args else { return mismatch() };
    let escape = |c: char| match c {
        '\x07'..='\r' => Some(char::from(b"abtnvfr"[c as usize - 7])),
        '"' | '\\' => Some(c),
        _ => None,
    };
    budget.text(text.len() + text.chars().filter_map(escape).count() + 2)?;
    let mut quoted = String::from('"');
    for c in text.chars() {
        match escape(c) {
            Some(letter) => quoted.extend(['\\', letter]),
            None => quoted.push(c),
        }
    }
    quoted.push('"');
    Ok(quoted.into())
}
