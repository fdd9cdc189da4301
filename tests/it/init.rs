//! `flow init`.

use std::fs;

use serde_json::json;

use crate::support::Project;

#[test]
fn what_it_writes_validates_passes_and_runs() {
    let project = Project::new();
    for (arguments, directory, name) in [
        (&["init", "new/Café menu"][..], "new/Café menu", "Caf-menu"),
        (&["init", "2027"], "2027", "2027"),
        (&["init", "--name", "true"], ".", "true"),
    ] {
        assert_eq!(project.flow(arguments).exits(0).stdout.lines().count(), 2);
        project.flow(&["validate", directory]).exits(0);
        project.flow(&["test", directory, "--coverage-required", "--fail-on-warning"]).exits(0);
        let workflow = format!("{directory}/workflow.yaml");
        assert_eq!(project.flow(&["compile", &workflow]).json()["name"], name);
        assert_eq!(project.flow(&["run", "local", &workflow]).outputs(), json!({"length": 13}));
    }
}

#[test]
fn it_never_overwrites_and_never_writes_half() {
    let project = Project::new();
    project.write("workflow.test.yaml", "mine");
    project.flow(&["init"]).refuses(&["workflow.test.yaml exists, so nothing was written"]);
    project.flow(&["init", "workflow.test.yaml"]).refuses(&["cannot write workflow.test.yaml"]);
    project.flow(&["init", "new", "--name", "a: b"]).refuses(&["--name must be"]);
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(project.path("workflow.test.yaml")).unwrap(), "mine");
}
