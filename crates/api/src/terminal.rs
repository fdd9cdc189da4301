//! Users' text on a terminal, and inside a command that they may paste.

/// Whether a terminal or a reader of lines would act on `c` instead of showing it: control characters, line and
/// paragraph separators, and the marks that reorder what follows them.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one word of a command that the user may paste: for PowerShell on Windows, and else for a POSIX shell.
pub fn shell_word(text: &str) -> String {
    if cfg!(windows) { powershell_word(text) } else { posix_word(text) }
}

/// `text` as one word of a POSIX shell.
pub fn posix_word(text: &str) -> String {
    if is_plain(text) { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// PowerShell takes curly quotes for straight ones, and a doubled one for the character itself.
fn powershell_word(text: &str) -> String {
    let quotes = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];
    let doubled = text.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from(quotes.contains(&c))));
    if is_plain(text) { text.to_owned() } else { format!("'{}'", String::from_iter(doubled)) }
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}

impl crate::pb::PendingWait {
    /// Whether it is answered by approving or rejecting.
    pub fn is_question(&self) -> bool {
        !self.prompt.is_empty() || self.approvals_needed > 0
    }

    /// The least payload that answers or approves it, as JSON with `...` for each value that is to be filled in.
    pub fn answer_template(&self) -> String {
        let required = self.payload.iter().filter(|field| field.required && field.name != "approved");
        let fields = required.map(|field| format!("\"{}\": ...", field.name));
        format!(
            "{{{}}}",
            Vec::from_iter(self.is_question().then(|| r#""approved": true"#.to_owned()).into_iter().chain(fields))
                .join(", ")
        )
    }
}

#[test]
fn a_quote_does_not_end_a_word() {
    assert_eq!(posix_word("it's; ls"), r"'it'\''s; ls'");
    assert_eq!(powershell_word("it's’; ls"), "'it''s’’; ls'");
    assert_eq!(powershell_word(r"C:\my work"), r"'C:\my work'");
}
