//! Which files on disk a `call:` may reach.

use serde_json::json;

use crate::support::{DOUBLE, Project, as_saved, assert_mentions, flowfile};

fn calling(path: &str) -> String {
    flowfile(&format!(
        "steps:\n  - id: inner\n    call: {path}\noutputs:\n  result:\n    value: ${{steps.inner.result}}\n"
    ))
}

#[track_caller]
fn assert_call_refused(project: &Project, path: &str, words: &str) {
    project.write("app/w.yaml", calling(path));
    assert_mentions(&project.flow(&["validate", "app/w.yaml"]).exits(1).stdout, &["app/w.yaml:5:11: ", words]);
}

#[test]
fn each_call_is_relative_to_the_file_that_makes_it() {
    let project = Project::new();
    project
        .write("app/w.yaml", calling("./lib/middle.yaml"))
        .write("app/lib/middle.yaml", calling("../lib/double.yaml"))
        .write("app/lib/double.yaml", &as_saved(DOUBLE)[1]);
    for path in ["app/w.yaml", "app/lib/../w.yaml", project.path("app/w.yaml").to_str().unwrap()] {
        assert_eq!(project.flow(&["run", "local", path]).outputs(), json!({"result": 42}));
    }
    project.write("w.yaml", calling("app/w.yaml"));
    assert_eq!(project.run(&[]).outputs(), json!({"result": 42}));
}

#[test]
fn a_callee_is_a_small_regular_file_within_the_callers_directory() {
    let project = Project::new();
    project.write("outside.yaml", DOUBLE).write("app/lib/x", "").write("app/huge.yaml", "# padding\n".repeat(110_000));
    for (path, words) in [
        ("../outside.yaml", "leaves"),
        (project.path("outside.yaml").to_str().unwrap(), "absolute"),
        ("gone.yaml", "no such file"),
        ("lib", "not a regular file"),
        ("huge.yaml", "1 MiB"),
        ("./w.yaml", "cycle"),
    ] {
        assert_call_refused(&project, path, words);
    }
}

#[test]
fn text_on_stdin_can_call_nothing() {
    let ran = Project::with(DOUBLE).pipe(calling("w.yaml"), &["validate", "-"]).exits(1);
    assert_mentions(&ran.stdout, &["no location"]);
}

#[cfg(unix)]
#[test]
fn symbolic_links_are_followed_only_within_the_directory() {
    let project = Project::new();
    project.write("outside/double.yaml", DOUBLE).write("app/lib/double.yaml", DOUBLE);
    for (link, target) in [
        ("app/inward.yaml", "lib/double.yaml"),
        ("app/outward.yaml", "../outside/double.yaml"),
        ("app/door", "../outside"),
        ("app/knot.yaml", "knot.yaml"),
        ("shortcut", "app"),
    ] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    project.write("app/w.yaml", calling("inward.yaml"));
    assert_eq!(project.flow(&["run", "local", "shortcut/w.yaml"]).outputs(), json!({"result": 42}));
    for path in ["outward.yaml", "door/double.yaml", "knot.yaml"] {
        assert_call_refused(&project, path, "symbolic link");
    }
}

#[cfg(unix)]
#[test]
fn a_fifo_is_never_opened_by_a_call_or_a_walk() {
    let project = Project::new();
    project.write("app/w.yaml", DOUBLE);
    assert!(std::process::Command::new("mkfifo").arg(project.path("app/pipe.yaml")).status().unwrap().success());
    assert_eq!(project.flow(&["validate", "app"]).exits(0).stdout, "app/w.yaml: ok\n");
    assert_call_refused(&project, "pipe.yaml", "not a regular file");
}
