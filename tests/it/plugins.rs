//! The plugin flags, where no plugin has to run.

use serde_json::json;

use crate::support::{Project, as_saved, assert_mentions, flowfile};

const NEEDS_TILL: &str = "plugins: {till: v1.2.0}\nsteps: [{id: a, value: 1}]";

fn saved(version: &str) -> String {
    let task = json!({"name": "till.note", "inputMessage": "flowstate.v1.Task.Log.Inputs"});
    format!(
        "{:#}",
        json!({"plugins": [{"name": "till", "version": version, "tasks": [task]}], "claimsSchemaVersion": 1})
    )
}

#[test]
fn a_run_needs_the_plugins_that_it_lists_and_validation_only_when_given_some() {
    let project = Project::with(flowfile(NEEDS_TILL));
    project.flow(&["validate", "w.yaml"]).exits(0);
    assert_mentions(&project.flow(&["validate", "w.yaml", "--plugin-dir", "absent"]).exits(1).stdout, &["w.yaml:3:11"]);
    for command in [&["run", "local", "w.yaml"][..], &["run", "w.yaml"]] {
        project.flow(command).refuses(&["the plugin \"till\" at v1.2.0", "name its plugin directory"]);
    }
}

#[test]
fn a_saved_catalog_stands_in_for_the_plugins() {
    let project = Project::with(flowfile("plugins: {till: v1.2.0}\nsteps: [{id: a, till.note: {message: hi}}]"));
    let validate = || project.flow(&["validate", "w.yaml", "--plugin-catalog", "c.json"]);
    for bytes in as_saved(&saved("1.3.0")) {
        project.write("c.json", bytes);
        validate().exits(0);
    }
    assert_mentions(&project.flow(&["tasks", "till.note", "--plugin-catalog", "c.json"]).exits(0).stdout, &["level"]);
    project.write("c.json", saved("2.0.0"));
    assert_mentions(&validate().exits(1).stdout, &["the one loaded is \"2.0.0\""]);

    let good = saved("1.3.0");
    let faults = [
        (good[..30].to_owned(), "line 4"),
        (good.replace("\"tasks", "\"tsaks"), "tsaks"),
        (good.replace("Version\": 1", "Version\": 2"), "claimsSchemaVersion is 2"),
        (good.replace("till.note", "shop.note"), "another plugin's"),
    ];
    for (text, words) in faults {
        project.write("c.json", text);
        validate().refuses(&["c.json", words, "flow plugins -o json"]);
    }
}

#[test]
fn with_no_plugins_the_listing_is_empty_and_says_why() {
    let project = Project::new();
    let listed = project.flow(&["plugins"]).exits(0);
    assert_eq!((listed.stdout.as_str(), listed.stderr.contains("--plugin-dir")), ("", true));
    assert_eq!(
        project.flow(&["plugins", "--plugin-dir", "absent", "-o", "json"]).exits(0).json()["plugins"],
        json!([])
    );
    project.flow(&["plugins", "--plugin", "till"]).refuses(&["flowstate-plugin-till", "--plugin-dir"]);
    project.write("file", "").flow(&["plugins", "--plugin-dir", "file"]).refuses(&["cannot read the plugin directory"]);
}
