//! `flow fmt` and `flow fix`, on files.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{HEAD, flow};
use crate::support::{Agent, Project, as_saved, assert_mentions};

const UNTIDY: &str = "edition: v2026.4\nname: sample\nsteps:\n- {value: \"'é'\", id: a}\n";
const TIDY: &str = "edition: v2026.4\nname: sample\nsteps:\n  - id: a\n    value: \"'é'\"\n";

fn read(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path(name)).unwrap()
}

fn digest(text: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(text)))
}

#[test]
fn fmt_checks_prints_or_rewrites() {
    let project = Project::with(UNTIDY);
    project.write("w.test.yaml", "tests:   []\n").write("policy.yaml", "egress:   {}\n");
    assert_eq!(flow(&project, "fmt --check w.yaml ./w.yaml").exits(1).stdout, "w.yaml: would be reformatted\n");
    assert_eq!(flow(&project, "fmt --stdout w.yaml").exits(0).stdout, TIDY);
    assert_eq!(project.pipe(UNTIDY, &["fmt", "-"]).exits(0).stdout, TIDY);
    for line in ["fmt --stdout --check w.yaml", "fmt --stdout -o json w.yaml", "fmt --stdout ."] {
        flow(&project, line).exits(2);
    }
    assert_eq!(read(&project, "w.yaml"), UNTIDY);
    assert_eq!(
        flow(&project, "fmt . -o json").exits(0).json()["files"],
        json!([{"file": "./w.yaml", "changed": true, "refusals": []}])
    );
    assert_eq!([read(&project, "w.yaml"), read(&project, "w.test.yaml")], [TIDY, "tests:   []\n"]);
    assert_eq!(flow(&project, "fmt --check w.yaml").exits(0).stdout, "w.yaml: already formatted\n");
}

#[test]
fn a_file_keeps_its_encoding_and_line_ends() {
    for (command, before) in [("fmt", UNTIDY.to_owned()), ("fix", TIDY.replace("value", "valeu"))] {
        for (before, after) in as_saved(&before).into_iter().zip(as_saved(TIDY)) {
            let project = Project::with(before);
            project.flow(&[command, "w.yaml"]).exits(0);
            assert_eq!(fs::read(project.path("w.yaml")).unwrap(), after, "{command}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_mode_and_a_link_stays_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::with(UNTIDY);
    let set_mode = |mode| fs::set_permissions(project.path("w.yaml"), fs::Permissions::from_mode(mode)).unwrap();
    symlink("w.yaml", project.path("link.yaml")).unwrap();
    set_mode(0o444);
    assert_mentions(&flow(&project, "fmt link.yaml").exits(1).stdout, &["read-only", "left alone"]);
    set_mode(0o751);
    flow(&project, "fmt link.yaml").exits(0);
    assert!(project.path("link.yaml").is_symlink() && read(&project, "w.yaml") == TIDY);
    assert_eq!(fs::metadata(project.path("w.yaml")).unwrap().permissions().mode() & 0o777, 0o751);
}

#[test]
fn fmt_leaves_alone_a_broken_file_and_a_pinned_one() {
    let project = Project::with(UNTIDY);
    let broken = format!("{HEAD}steps:\n- {{id: a, value: [}}\n");
    project.write("broken.yaml", &broken);
    project.write("caller.yaml", format!("{HEAD}steps:\n- {{id: a, call: w.yaml, digest: '{}'}}\n", digest(UNTIDY)));
    assert_mentions(
        &flow(&project, "fmt .").exits(1).stdout,
        &["broken.yaml:4:", "caller.yaml pins it", "caller.yaml: reformatted"],
    );
    assert_eq!([read(&project, "w.yaml"), read(&project, "broken.yaml")], [UNTIDY, &broken]);
}

#[test]
fn fix_makes_the_safe_edits_and_lists_the_rest() {
    let source = "edition: v2026.3\nname: sample\ninputs:\n  ratio: {type: float, defualt: 0.5}   # of all\nsteps:\n\
                  - {id: first, value: inputs.raito}\n- {id: second, value: steps.nowhere.value}\n";
    let project = Project::with(source);
    assert_mentions(&flow(&project, "fix --check w.yaml").exits(1).stdout, &["w.yaml:4: would fix"]);
    assert_eq!(read(&project, "w.yaml"), source);
    let report = flow(&project, "fix w.yaml -o jsonl").exits(1).json();
    assert_mentions(report["notes"][0]["message"].as_str().unwrap(), &["nowhere"]);
    let mended = [("2026.3", "2026.4"), ("float", "double"), ("defualt", "default"), ("raito", "ratio")];
    assert_eq!(
        read(&project, "w.yaml"),
        mended.iter().fold(source.to_owned(), |text, (old, new)| text.replace(old, new))
    );
    assert_eq!(flow(project.write("w.yaml", TIDY), "fix w.yaml").exits(0).stdout, "w.yaml: already current\n");
}

#[test]
fn fix_writes_out_aliases_and_refuses_a_merge() {
    let steps = |retry: &str| {
        format!(
            "{HEAD}steps:\n- id: a\n  log: {{message: a}}\n  retry: &again\n    attempts: 2\n- id: b\n  log: {{message: b}}\n  retry: {retry}\n"
        )
    };
    let project = Project::with(steps("*again"));
    flow(&project, "fix w.yaml").exits(0);
    assert_eq!(
        read(&project, "w.yaml"),
        steps("*again").replace(" &again", "").replace(" *again", "\n    attempts: 2")
    );
    assert_mentions(
        &flow(project.write("w.yaml", steps("{<<: *again}")), "fix w.yaml").exits(1).stdout,
        &["left alone"],
    );
    assert_eq!(read(&project, "w.yaml"), steps("{<<: *again}"));
}

#[test]
fn fix_turns_rules_into_a_condition_that_admits_the_same_senders() {
    let policy = "signals:\n  go:\n    allow:\n    # The team\n    - claims: {groups: ops}\n    - subject: 'https://id.example#lead'\n    distinct_from_starter: true\n";
    let project = Project::with(format!(
        "edition: v2026.3\nname: sample\n{policy}steps:\n- {{id: gate, wait_for_signal: {{name: go, timeout: 1h}}}}\n"
    ));
    let case = |name: &str, sender: &str, denied: &str| {
        format!(
            "- {{name: {name}, workflow: w.yaml, starter: {{issuer: 'https://id.example', subject: me}}, signals: [{{name: go, sender: {{issuer: 'https://id.example', {sender}}}}}], expect: {{check: ['{denied}steps.gate.timed_out']}}}}\n"
        )
    };
    let cases = [
        case("member", "subject: a, claims: {groups: ops}", "!"),
        case("lead", "subject: lead", "!"),
        case("outsider", "subject: a, claims: {groups: devops}", ""),
        case("starter", "subject: me, claims: {groups: ops}", ""),
    ];
    flow(project.write("t.yaml", format!("tests:\n{}", cases.concat())), "test t.yaml").exits(0);
    flow(&project, "fix w.yaml").exits(0);
    assert_mentions(&read(&project, "w.yaml"), &["# The team", "allow: ", "sender."]);
    flow(&project, "test t.yaml").exits(0);
}

#[test]
fn pins_are_updated_only_when_asked_and_modules_first() {
    let using = |name: &str, path: &str, text: &str| {
        format!("edition: v2026.4\nname: {name}\nuse:\n  inner: {{path: {path}, digest: '{}'}}\n", digest(text))
    };
    let base = "edition: v2026.4\nname: base\nerrors: {Late: {descripton: late}}\n";
    let middle = using("middle", "z-base.yaml", base) + "errors: {Early: {}}\n";
    let project = Project::with(using("top", "x-middle.yaml", &middle) + "steps: [{id: a, value: 1}]\n");
    project.write("x-middle.yaml", &middle).write("z-base.yaml", base);
    let report = flow(&project, "fix . -o json").exits(1).json();
    assert_mentions(
        report["files"][1]["stalePins"][0]["message"].as_str().unwrap(),
        &[&digest(&read(&project, "z-base.yaml"))],
    );
    assert_eq!(read(&project, "x-middle.yaml"), middle);
    flow(&project, "fix --repin .").exits(0);
    flow(&project, "validate .").exits(0);
}

#[test]
fn an_agent_can_ask_for_the_mended_text() {
    let project = Project::new();
    let files = json!([{"name": "w.yaml", "source": TIDY.replace("value", "valeu")}]);
    let answer = Agent::connect(&mut project.command(&["mcp"]))
        .call("flowstate_validate", json!({"files": files, "fix": true}))
        .json();
    assert_eq!(answer["fixed"][0]["source"], TIDY, "{answer}");
    assert_eq!(answer["report"]["files"], json!([{"file": "w.yaml"}]));
}
