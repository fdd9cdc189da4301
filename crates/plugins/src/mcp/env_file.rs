//! Reads the `envFile` of a server's entry. As in hosts, no `$` in it is filled in.

use flowstate_api::Refusal;

/// The variables of `text`. An error quotes nothing, since any line may hold a credential.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, Refusal> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let fault = |what: &str| format!("line {} {what}", text[..text.len() - rest.len()].matches('\n').count() + 1);
        let mut after = rest;
        if !rest.starts_with('#') {
            let assignment = rest.strip_prefix("export ").unwrap_or(rest).split_once('=');
            let assignment = assignment.map(|(name, written)| (name.trim_matches([' ', '\t']), written));
            let (name, written) = assignment
                .filter(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace))
                .ok_or_else(|| fault("is not `NAME=value`; correct it, or start it with `#`"))?;
            let (value, tail) = value(written).ok_or_else(|| fault("opens a quote that is never closed"))?;
            if tail.lines().next().is_some_and(|more| !more.trim().is_empty() && !more.trim().starts_with('#')) {
                return Err(
                    fault("has more after its closing quote; put the whole value in another kind of quote").into()
                );
            }
            variables.push((name.into(), value));
            after = tail;
        }
        rest = after.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// The value at the start of `written`, and what follows it.
fn value(written: &str) -> Option<(String, &str)> {
    let quoted = written.trim_start_matches([' ', '\t']);
    let Some(quote) = quoted.chars().next().filter(|first| matches!(first, '"' | '\'' | '`')) else {
        let (line, tail) = written.split_at(written.find('\n').unwrap_or(written.len()));
        let comment = [" #", "\t#"].into_iter().filter_map(|mark| line.find(mark)).min();
        return Some((line[..comment.unwrap_or(line.len())].trim().into(), tail));
    };
    let mut value = String::new();
    let mut chars = quoted[1..].chars();
    loop {
        match chars.next()? {
            c if c == quote => return Some((value, chars.as_str())),
            '\\' if quote == '"' => match chars.next()? {
                'n' => value.push('\n'),
                '"' => value.push('"'),
                other => value.extend(['\\', other]),
            },
            c => value.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them() {
        let text =
            "# note\r\n\r\nexport A = one two # why\r\nB=\"x\\ny \\\"z\\\" C:\\dir\" # why\nC='$a\r\n#b'\rD=\rE=a#b=$c";
        let expected = [("A", "one two"), ("B", "x\ny \"z\" C:\\dir"), ("C", "$a\n#b"), ("D", ""), ("E", "a#b=$c")];
        assert_eq!(parse(text).unwrap(), expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }

    #[test]
    fn a_fault_names_its_line_and_quotes_nothing() {
        for (text, fault) in [
            ("A=1\nhunter2\nB=2", "line 2 is not"),
            ("\n\nA='hunter2", "line 3 opens"),
            ("A=\"{\"hunter2\": 1}\"", "line 1 has more"),
        ] {
            let message = parse(text).unwrap_err().0;
            assert!(message.starts_with(fault) && !message.contains("hunter2"), "{message}");
        }
    }
}
