//! The texts compiled into the server: its instructions, the language manual and the examples.

use crate::docs::offer::Offer;

const INSTRUCTIONS: &str = include_str!("../../docs/instructions.md");
const LANGUAGE: &str = include_str!("../../docs/language.md");

/// In the order of their paths.
pub(crate) const EXAMPLE_FILES: &[ExampleFile] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));

/// For an agent that writes Flowfiles.
pub(crate) fn instructions(offer: &Offer) -> String {
    offer.tailor(INSTRUCTIONS)
}

/// The language manual, as it holds for one server.
pub(crate) struct Manual {
    pub(crate) text: String,
}

/// A `## ` section of the manual.
pub(crate) struct Topic<'a> {
    /// Its heading, as [`slug`] spells it.
    pub(crate) name: String,
    pub(crate) text: &'a str,
}

impl Manual {
    pub(crate) fn new(offer: &Offer) -> Self {
        Self { text: offer.tailor(LANGUAGE) }
    }

    pub(crate) fn topics(&self) -> Vec<Topic<'_>> {
        let starts: Vec<_> = self.text.match_indices("\n## ").map(|(newline, _)| newline + 1).collect();
        let ends = starts.iter().skip(1).copied().chain([self.text.len()]);
        let topic = |(&start, end): (&usize, usize)| {
            let text = self.text[start..end].trim_end();
            Topic { name: slug(text.lines().next().unwrap_or_default().trim_start_matches('#')), text }
        };
        starts.iter().zip(ends).map(topic).collect()
    }
}

/// In lower case, with dashes between the words.
pub(crate) fn slug(words: &str) -> String {
    words.replace('_', " ").split_whitespace().collect::<Vec<_>>().join("-").to_lowercase()
}

/// An example's workflow, or a file that goes with it.
pub(crate) struct ExampleFile {
    pub(crate) example: &'static str,
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
}

impl ExampleFile {
    pub(crate) fn is_main(&self) -> bool {
        self.name == "workflow.yaml"
    }

    /// `yaml` or `json`.
    pub(crate) fn language(&self) -> &'static str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// `hello-world` for an example's workflow, `call/line-price.yaml` for another file.
    pub(crate) fn label(&self) -> String {
        if self.is_main() { self.example.to_owned() } else { format!("{}/{}", self.example, self.name) }
    }

    /// The file's own one-line `description`.
    pub(crate) fn description(&self) -> &'static str {
        self.text.lines().find_map(|line| line.strip_prefix("description: ")).unwrap_or_default()
    }
}
