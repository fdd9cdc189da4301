//! `flowstate_docs`: the manual and the examples, for hosts that never show resources to a model.

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_api::pb;
use serde::Deserialize;

use super::Tool;
use crate::docs::manual::{self, EXAMPLE_FILES, ExampleFile, Manual};
use crate::docs::offer::Offer;
use crate::resources::MANUAL_URI;
use crate::size::bound::Document;
use crate::tool::arguments::{Form, Parameter, unknown};
use crate::{Call, Declaration};

pub(super) const NAME: &str = "flowstate_docs";
const WHOLE_MANUAL: &str = "all";
const EXAMPLES: &str = "examples/";

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    topic: String,
}

pub(super) fn tool(manual: &Arc<Manual>, offer: &Offer) -> Tool {
    let topic = "A topic or an example.";
    let description = format!(
        "Read a topic of the manual, or an example with its tests. Start with `basics` and \
         `traps`.\n\nTopics: {}. `{WHOLE_MANUAL}` is the whole manual, {} KB.\n\nExamples, after `{EXAMPLES}`: {}.",
        manual.topics().into_iter().map(|topic| topic.name).collect::<Vec<_>>().join(", "),
        manual.text.len().div_ceil(1000),
        examples().map(|file| file.example).collect::<Vec<_>>().join(", "),
    );
    let manner = pb::Tool { title: "Read the manual".into(), read_only: true, idempotent: true, ..Default::default() };
    let declaration =
        Declaration::built_in(NAME, description, manner, vec![Parameter::optional("topic", Form::Text, topic)]);
    let manual = manual.clone();
    let is_a_resource = offer.has_resources;
    Tool::new(declaration, async move |arguments: Arguments, call: Call| {
        Ok(call.bound.fit(Page { text: page(&manual, &arguments.topic)?, is_a_resource }))
    })
}

fn page(manual: &Manual, topic: &str) -> Result<String, Refusal> {
    let name = manual::slug(topic);
    let topics = manual.topics();
    Ok(if name.is_empty() || name == "examples" {
        contents(&topics)
    } else if name == WHOLE_MANUAL {
        manual.text.clone()
    } else if let Some(topic) = topics.iter().find(|topic| topic.name == name) {
        topic.text.to_owned()
    } else if let Some(main) = examples().find(|file| file.example == name.strip_prefix(EXAMPLES).unwrap_or(&name)) {
        example(main)
    } else {
        let known: Vec<_> = topics.into_iter().map(|topic| topic.name).chain(examples().map(example_topic)).collect();
        return Err(unknown("topic", topic, known.iter().map(String::as_str)).into());
    })
}

fn examples() -> impl Iterator<Item = &'static ExampleFile> {
    EXAMPLE_FILES.iter().filter(|file| file.is_main())
}

fn example_topic(file: &ExampleFile) -> String {
    format!("{EXAMPLES}{}", file.example)
}

fn contents(topics: &[manual::Topic<'_>]) -> String {
    let topics = topics.iter().map(|topic| format!("- {}\n", topic.name));
    let examples = examples().map(|file| format!("- {}: {}\n", example_topic(file), file.description()));
    format!("Topics:\n{}\nExamples:\n{}", topics.collect::<String>(), examples.collect::<String>())
}

/// The workflow, and then its callees and tests, each under its name.
fn example(main: &ExampleFile) -> String {
    let others = EXAMPLE_FILES.iter().filter(|file| file.example == main.example && !file.is_main());
    let section = |file: &ExampleFile| format!("{}:\n\n```{}\n{}```\n", file.name, file.language(), file.text);
    [main].into_iter().chain(others).map(section).collect::<Vec<_>>().join("\n")
}

struct Page {
    text: String,
    is_a_resource: bool,
}

impl Document for Page {
    fn text(&self) -> String {
        self.text.clone()
    }

    fn remedy(&self) -> String {
        let resource = self.is_a_resource.then(|| format!(", or read the resource {MANUAL_URI}, which has no limit"));
        format!("ask for a shorter topic{}", resource.unwrap_or_default())
    }
}
