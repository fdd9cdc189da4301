//! What one server offers its agent, so that no text sends the agent to a tool or a flag that it lacks.

use std::collections::BTreeSet;

pub(crate) struct Offer {
    /// The names of the tools that the model can see.
    pub(crate) tools: BTreeSet<String>,
    pub(crate) has_resources: bool,
}

impl Offer {
    pub(crate) fn has(&self, tool: &str) -> bool {
        self.tools.contains(tool)
    }

    /// Flags are the user's to change only where runs happen in the user's own process.
    fn has_flags(&self) -> bool {
        self.has("flowstate_run_local")
    }

    fn admits(&self, text: &str) -> bool {
        let is_flag = |word: &str| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic));
        let mut words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '_' | '-'));
        words.all(
            |word| if word.starts_with("flowstate_") { self.has(word) } else { self.has_flags() || !is_flag(word) },
        )
    }

    /// Removes from `markdown` the sentences that name a tool or a flag that this server lacks.
    ///
    /// If a paragraph's first sentence is removed, so is the paragraph. If a `##` section's first paragraph is removed,
    /// so is the section. Each paragraph must be one line.
    pub(crate) fn tailor(&self, markdown: &str) -> String {
        if self.admits(markdown) {
            return markdown.to_owned();
        }
        let sections = markdown.split("\n## ").enumerate().filter(|(index, section)| {
            let opening = section.lines().skip(1).find(|line| !line.is_empty()).unwrap_or_default();
            *index == 0 || self.paragraph(opening).is_some()
        });
        Vec::from_iter(sections.map(|(_, section)| self.section(section))).join("\n## ")
    }

    fn section(&self, section: &str) -> String {
        let mut kept = Vec::<String>::new();
        let mut number = 0;
        for line in section.split('\n') {
            let item = line.split_once(". ").filter(|(marker, _)| marker.parse::<u8>().is_ok());
            match (self.paragraph(item.map_or(line, |(_, text)| text)), item) {
                (Some(text), Some(_)) => {
                    number += 1;
                    kept.push(format!("{number}. {text}"));
                }
                (Some(text), None) => {
                    number = 0;
                    kept.push(text);
                }
                (None, _) => {}
            }
        }
        kept.dedup_by(|line, before| line.is_empty() && before.is_empty());
        kept.join("\n")
    }

    fn paragraph(&self, line: &str) -> Option<String> {
        let mut sentences = line.split_inclusive(". ").peekable();
        sentences.peek().is_none_or(|first| self.admits(first)).then(|| {
            let kept = String::from_iter(sentences.filter(|sentence| self.admits(sentence)));
            kept.trim_end().to_owned()
        })
    }
}
