//! Finds the hosts, secrets, commands, tools and models that only the new version reaches.

use std::collections::BTreeMap;

use flowstate_api::{pb, value};
use flowstate_cel::Map;
use flowstate_engine::{Catalog, Plan};
use flowstate_yaml::quote;

use super::{Break, Place};

/// Each thing in words, with how many calls reach it and some text by which to find one.
type Reach = BTreeMap<String, (usize, String)>;

/// What is computed could be anything, so each further call counts as new.
const COMPUTED: &str = "that is computed when it runs";

pub(super) fn compare(old: &pb::Workflow, new: &pb::Workflow) -> Vec<Break> {
    let before = reach(old);
    let is_new = |what: &String, count: usize| {
        before.get(what).is_none_or(|(earlier, _)| what.ends_with(COMPUTED) && count > *earlier)
    };
    let added = reach(new).into_iter().filter(|(what, (count, _))| is_new(what, *count));
    added
        .map(|(what, (_, text))| Break {
            place: Place::Text(text),
            message: format!("it now reaches {what}; check that it should"),
        })
        .collect()
}

fn reach(workflow: &pb::Workflow) -> Reach {
    let mut reach = Reach::new();
    let Ok(plan) = Plan::new(workflow, &Catalog::builtin()) else { return reach };
    let defaults = workflow.declared_inputs.iter().filter(|input| !input.sensitive);
    let defaults: Map = defaults
        .filter_map(|input| Some((input.name.as_str(), value::from_literal(input.default.as_option()?).ok()?)))
        .collect();
    // Without the defaults, what a caller can choose shows as computed. With them, a changed default shows.
    for (inputs, has_defaults) in [(Map::default(), false), (defaults, true)] {
        let mut note = |noun: &str, name: Option<&str>, text: &str| {
            let what = match name {
                Some(name) => format!("the {noun} {}", quote(name)),
                None if has_defaults => return,
                None => format!("a {noun} {COMPUTED}"),
            };
            reach.entry(what).or_insert((0, text.into())).0 += 1;
        };
        let uses = plan.uses(&inputs);
        let has_agent = uses.iter().any(|call| !call.tools.is_empty());
        for call in uses {
            let name = call.name.as_deref();
            let url = call.url.as_deref().and_then(|url| url::Url::parse(url).ok());
            let host = url.as_ref().and_then(|url| {
                Some(format!("{}{}", url.host_str()?, url.port().map(|port| format!(":{port}")).unwrap_or_default()))
            });
            match call.task.as_str() {
                "http" => note("host", host.as_deref(), host.as_deref().unwrap_or("${")),
                "llm" => note("model", name, name.unwrap_or("${")),
                // An agent calls its tools by a computed name, and lists them for its model.
                "tool" if name.is_none() && has_agent => {}
                "tool" => note("tool", name, name.unwrap_or("${")),
                task if task.contains('.') => note("tool", Some(task), task),
                _ => {}
            }
            call.tools.iter().for_each(|tool| note("tool", Some(tool), tool));
            if let Some(command) = &call.command {
                let words = command.argv.join(" ") + if call.has_more_arguments { " ..." } else { "" };
                note(
                    "command",
                    command.argv.first().map(|_| words.as_str()),
                    command.argv.first().map_or("${", String::as_str),
                );
            }
            for secret in call.secrets.iter().map(|secret| format!("{}:{}", secret.scheme, secret.name)) {
                note("secret", Some(&secret), &secret);
                host.iter()
                    .for_each(|host| note(&format!("host {} with the secret", quote(host)), Some(&secret), &secret));
            }
        }
    }
    reach
}
