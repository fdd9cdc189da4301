//! Users' text on a terminal, and inside a command that they may paste.

/// Whether a terminal or a reader of lines would act on `c` instead of showing it: control characters, line and
/// paragraph separators, and the marks that reorder what follows them.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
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
