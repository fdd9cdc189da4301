//! `flowstate_docs`: the manual and the examples, for hosts that never show resources to a model.

use flowstate_api::pb;
use serde::Deserialize;

use super::{Outcome, Tool, handler};
use crate::arguments::{Form, Parameter, unknown};
use crate::bound::Document;
use crate::call::Call;
use crate::manual::{self, EXAMPLE_FILES, ExampleFile, LANGUAGE};
use crate::resources::MANUAL;

const WHOLE_MANUAL: &str = "all";
const EXAMPLES: &str = "examples/";

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    topic: String,
}

pub(super) fn tool() -> Tool {
    let topic = "A topic, `all`, or `examples/` and an example's name. Omit it for the list.";
    Tool {
        name: "flowstate_docs".into(),
        description: format!(
            "Read the Flowfile language manual, a topic at a time, or a complete example with its tests. Start with `basics` and \
             `traps`.\n\nTopics: {}. `{WHOLE_MANUAL}` is the whole manual, {} KB.\n\nExamples: {}.",
            manual::topics().into_iter().map(|topic| topic.name).collect::<Vec<_>>().join(", "),
            LANGUAGE.len().div_ceil(1000),
            examples().map(example_topic).collect::<Vec<_>>().join(", "),
        ),
        manner: pb::Tool { title: "Read the manual".into(), read_only: true, idempotent: true, ..Default::default() },
        parameters: vec![Parameter::optional("topic", Form::Text, topic)],
        handler: handler(answer),
    }
}

async fn answer(arguments: Arguments, call: Call) -> Outcome {
    let name = manual::slug(&arguments.topic);
    let topics = manual::topics();
    let page = if name.is_empty() || name == "examples" {
        contents(&topics)
    } else if name == WHOLE_MANUAL {
        LANGUAGE.to_owned()
    } else if let Some(topic) = topics.iter().find(|topic| topic.name == name) {
        topic.text.to_owned()
    } else if let Some(main) = examples().find(|file| file.example == name.strip_prefix(EXAMPLES).unwrap_or(&name)) {
        example(main)
    } else {
        let known: Vec<_> = topics.into_iter().map(|topic| topic.name).chain(examples().map(example_topic)).collect();
        return Err(unknown("topic", &arguments.topic, known.iter().map(String::as_str)));
    };
    Ok(call.bound.fit(Page(page)))
}

fn examples() -> impl Iterator<Item = &'static ExampleFile> {
    EXAMPLE_FILES.iter().filter(|file| file.is_main())
}

fn example_topic(file: &ExampleFile) -> String {
    format!("{EXAMPLES}{}", file.example)
}

fn contents(topics: &[manual::Topic]) -> String {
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

struct Page(String);

impl Document for Page {
    fn text(&self) -> String {
        self.0.clone()
    }

    fn remedy(&self) -> String {
        format!("ask for a shorter topic, or read the resource {MANUAL}, which has no limit")
    }
}
