//! `flow breaking`, in a repository of its own.

use std::fs;
use std::process::Command;

use super::flow;
use crate::support::{Project, assert_mentions};

const MODULE: &str = "edition: v2026.4
name: money
errors: {Declined: {}}
types: {Price: {fields: {cents: {type: int}}}}
functions: {twice: {params: {n: int}, returns: int, body: n * 2}}
";

const WORKFLOW: &str = "edition: v2026.4
name: ship
use: {money: {path: money.yaml}}
inputs:
  size: {type: enum, values: [small, large], default: small}
  note: {type: string, max_len: 80}
vars: {shop: 'https://shop.example'}
steps:
  - {id: approve, wait_for_signal: go}
  - {id: send, http: {url: '${vars.shop}/ship'}}
outputs:
  code: {value: 1, type: int}
";

fn committed() -> Project {
    let project = Project::with(WORKFLOW);
    project.write("money.yaml", MODULE).write("other.yaml", "some: thing\n");
    for line in ["init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm first"] {
        let mut git = Command::new("git");
        git.args(line.split(' '))
            .current_dir(project.path(""))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env_remove("GIT_DIR");
        assert!(git.status().unwrap().success());
    }
    project
}

#[test]
fn each_change_that_a_reviewer_must_see_is_named() {
    let project = committed();
    let cases = [
        ("[small, large]", "[small]", "large"),
        ("max_len: 80", "max_len: 40", "max_len"),
        ("max_len: 80", "required: true", "note"),
        ("  code:", "  status:", "code"),
        ("shop.example", "else.example", "else.example"),
        ("/ship'}", "/ship', bearer: \"${secret('env:KEY')}\"}", "env:KEY"),
        ("'${vars.shop}/ship'", "'${inputs.note}'", "host"),
        ("outputs:", "  - {id: wipe, exec: {argv: [wipe, all]}}\noutputs:", "wipe"),
        ("outputs:", "  - {id: post, chat.post: {}}\noutputs:", "chat.post"),
        ("  - {id: approve, wait_for_signal: go}\n", "", "was removed"),
        ("id: approve,", "id: approve, if: 'false',", "passed by"),
        ("steps:", "steps: [", "no longer compiles"),
    ];
    for (old, new, words) in cases {
        let ran = flow(project.write("w.yaml", WORKFLOW.replace(old, new)), "breaking --against HEAD .");
        assert_mentions(&ran.stdout, &["w.yaml:", words]);
        ran.exits(1);
    }
    for (old, new) in [
        ("[small, large]", "[small, large, huge]"),
        ("max_len: 80", "max_len: 90"),
        ("/ship", "/send"),
        ("id: approve", "id: confirm"),
    ] {
        let ran = flow(project.write("w.yaml", WORKFLOW.replace(old, new)), "breaking --against HEAD .");
        assert_eq!(ran.stdout, "no breaking change in 2 files\n");
    }
}

#[test]
fn a_modules_findings_are_followed_by_its_importers() {
    let project = committed();
    for (old, new, words) in
        [("Declined", "Refused", "Declined"), ("cents", "pence", "cents"), ("{n: int}", "{n: int, m: int}", "twice")]
    {
        let ran = flow(project.write("money.yaml", MODULE.replace(old, new)), "breaking --against HEAD .").exits(1);
        assert_mentions(&ran.stdout, &[words, "money.yaml: used by w.yaml"]);
    }
}

#[test]
fn a_file_that_is_gone_was_moved_or_removed() {
    let project = committed();
    let against = |rest: &str| flow(&project, &format!("breaking --against HEAD {rest}"));
    against("--removed w.yaml .").refuses(&["still exists"]);
    fs::rename(project.path("w.yaml"), project.path("ship.yaml")).unwrap();
    assert_mentions(&against("w.yaml").exits(1).stdout, &["w.yaml: it is gone"]);
    against("--moved w.yaml=ship.yaml .").exits(0);
    against("--removed w.yaml .").exits(0);
    against("--moved w.yaml=money.yaml .").refuses(&["money.yaml was at HEAD too"]);
    against("nowhere").refuses(&["neither here nor at HEAD"]);
    flow(&project, "breaking --against=--output=x .").refuses(&["knows no commit"]);
    flow(&Project::with(WORKFLOW), "breaking --against HEAD .").refuses(&["git repository"]);
}

#[test]
fn what_a_new_workflow_reaches_is_shown_and_breaks_nothing() {
    let project = committed();
    let ran = flow(project.write("new.yaml", WORKFLOW), "breaking --against HEAD .").exits(0);
    assert_mentions(&ran.stdout, &["new.yaml is new", "shop.example", "no breaking change in 2 files"]);
    assert!(ran.stdout.matches("is new").count() == 1, "{}", ran.stdout);
}
