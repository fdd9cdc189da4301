//! Cron lines that other tools read differently, and the spelling for each meaning.

use crate::ScheduleError;
use crate::cron::{Line, WEEKDAYS, seven_fields};
use crate::error::Meaning;

type Fields = Vec<String>;

/// Why a line is ambiguous, and the lines that it becomes under each choice. These may be ambiguous in another way.
struct Ambiguity {
    reason: &'static str,
    choices: Vec<(&'static str, Vec<Fields>)>,
}

/// Refuses a line of five to seven fields that other tools read differently.
pub(crate) fn check(line: &Line<'_>) -> Result<(), ScheduleError> {
    let fields = Fields::from_iter(line.fields.iter().map(ToString::to_string));
    let Some(Ambiguity { reason, .. }) = find(&fields) else { return Ok(()) };
    let meanings = meanings(line, &[], vec![fields]);
    // If no interpretation is valid, the line is wrong and not ambiguous. Let the parser report which field is at fault.
    if meanings.is_empty() {
        let mut fields = line.fields.clone();
        // A sixth field that cannot be a year is a weekday, so the first is the seconds.
        if fields.len() == 6 && !starts_with_year(fields[5]) && !fields[5].starts_with('*') {
            fields.push("*");
        }
        return seven_fields(&fields).and(Err(ScheduleError::Unparsable(reason.into())));
    }
    Err(ScheduleError::Ambiguous { reason, meanings })
}

/// Resolves each remaining ambiguity in every possible way, and keeps the lines that are valid.
fn meanings(line: &Line<'_>, chosen: &[&'static str], lines: Vec<Fields>) -> Vec<Meaning> {
    if let Some(ambiguity) = lines.first().and_then(find) {
        let follow = |(choice, lines)| meanings(line, &[chosen, &[choice]].concat(), lines);
        // A choice that comes up again has settled nothing, as with the weekday `2nd`, and would recur for ever.
        let untried = ambiguity.choices.into_iter().filter(|(choice, _)| !chosen.contains(choice));
        return untried.flat_map(follow).collect();
    }
    let is_valid = |fields: &Fields| seven_fields(&Vec::from_iter(fields.iter().map(String::as_str))).is_ok();
    if !lines.iter().all(is_valid) {
        return Vec::new();
    }
    vec![Meaning { choices: chosen.into(), lines: lines.iter().map(|fields| line.with(&fields.join(" "))).collect() }]
}

fn find(fields: &Fields) -> Option<Ambiguity> {
    if fields.len() == 6 && !starts_with_year(&fields[5]) {
        let seconds_first = if fields[0] == "0" { fields[1..].to_vec() } else { [&fields[..], &["*".into()]].concat() };
        let mut choices = vec![("seconds first", vec![seconds_first])];
        if fields[5] == "*" {
            choices.push(("the year last", vec![fields[..5].to_vec()]));
        } else if fields[5].starts_with("*/") {
            choices.push(("the year last", vec![[&["0".into()], &fields[..]].concat()]));
        }
        return Some(Ambiguity {
            reason: "of six fields, some tools read the first as seconds and others the last as a year",
            choices,
        });
    }
    let day = if fields.len() == 7 { 3 } else { 2 };
    let weekday = day + 2;
    let with = |index: usize, text: String| {
        let mut changed = fields.clone();
        changed[index] = text;
        changed
    };
    let days = fields.get(day)?.as_str();
    let weekdays = fields.get(weekday)?.as_str();
    if days == "?" && weekdays.split(',').any(|entry| entry_parts(entry).0.contains(|c: char| c.is_ascii_digit())) {
        let named = |sunday| Some(vec![with(weekday, with_names(weekdays, sunday)?)]);
        let choices = [("1 as Sunday", named(1)), ("1 as Monday", named(0))];
        return Some(Ambiguity {
            reason: "beside `?`, Quartz and AWS count weekdays from Sunday as 1, and crontab from Monday as 1",
            choices: choices.into_iter().filter_map(|(choice, lines)| Some((choice, lines?))).collect(),
        });
    }
    let is_any = |field: &str| matches!(field, "*" | "?");
    if is_any(days) || is_any(weekdays) || weekdays.starts_with('+') {
        return None;
    }
    Some(Ambiguity {
        reason: "with both day fields, crontab fires on a day that matches either, and other tools need both to match",
        choices: vec![
            ("either day", vec![with(weekday, "*".into()), with(day, "*".into())]),
            ("both at once", vec![with(weekday, format!("+{weekdays}"))]),
        ],
    })
}

fn starts_with_year(field: &str) -> bool {
    field.bytes().take_while(u8::is_ascii_digit).count() == 4
}

/// The weekday or range of a list entry, and what follows it: `2-6/2` gives `2-6` and `/2`.
fn entry_parts(entry: &str) -> (&str, &str) {
    entry.split_at(entry.find(['/', '#', 'L', 'l']).unwrap_or(entry.len()))
}

/// The field with names in place of weekday numbers, where Sunday is `sunday`. `None` if a number is no weekday then.
fn with_names(weekdays: &str, sunday: usize) -> Option<String> {
    let name = |word: &str| match word.parse::<usize>() {
        Ok(number) => (sunday..=7).contains(&number).then(|| WEEKDAYS[(number - sunday) % 7].to_owned()),
        Err(_) => Some(word.to_owned()),
    };
    let entries = weekdays.split(',').map(|entry| {
        let (range, rest) = entry_parts(entry);
        let names = match range {
            "0-7" if sunday == 0 => "SUN-SAT".to_owned(),
            _ => range.split('-').map(name).collect::<Option<Vec<_>>>()?.join("-"),
        };
        Some(match rest {
            "L" | "l" => format!("{names}#L"),
            // Quartz's steps stop at Saturday, and crontab's go on to Sunday as 7.
            _ if sunday == 1 && rest.starts_with('/') && range.parse::<usize>().is_ok() => format!("{names}-SAT{rest}"),
            _ => format!("{names}{rest}"),
        })
    });
    Some(entries.collect::<Option<Vec<_>>>()?.join(","))
}
