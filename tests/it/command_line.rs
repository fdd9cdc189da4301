//! What all commands share: usage errors, help, completions, and streams that fail.

use crate::support::{DOUBLE, MISSPELT, Project, assert_mentions};

#[test]
fn version_has_a_text_and_a_json_form() {
    let project = Project::new();
    let version = env!("CARGO_PKG_VERSION");
    assert!(project.flow(&["version"]).exits(0).stdout.starts_with(&format!("flow {version} (edition v2026.4")));
    assert_eq!(project.flow(&["version", "-o", "json"]).exits(0).json()["version"], version);
    assert_eq!(project.flow(&["--version"]).exits(0).stdout, format!("flow {version}\n"));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_mentions(&Project::new().flow(&["completion", shell]).exits(0).stdout, &["validate", "egress-policy"]);
    }
}

#[test]
fn a_bad_command_line_exits_2_and_names_the_cause() {
    let cases: [(&[&str], &str); _] = [
        (&[], "Usage: flow"),
        (&["valdate"], "'validate'"),
        (&["validate"], "<PATH>"),
        (&["compile", "a.yaml", "b.yaml"], "b.yaml"),
        (&["validate", "w.yaml", "-o", "xml"], "text, json, jsonl"),
        (&["completion", "tcsh"], "bash"),
        (&["run"], "<FILE>"),
        (&["audit", "w.yaml"], "this build does not"),
        (&["run", "local", "w.yaml", "--identity-key", "k.pem"], "cannot sign credentials"),
        (&["list", "--audience", "flowstate"], "--token-file"),
        (&["validate", "w.yaml", "--plugin-dir", ".", "--plugin-catalog", "c.json"], "cannot be used with"),
    ];
    let project = Project::with(DOUBLE);
    for (arguments, words) in cases {
        let ran = project.flow(arguments).exits(2);
        assert_eq!(ran.stdout, "");
        assert_mentions(&ran.stderr, &[words]);
    }
}

#[test]
fn a_variable_that_this_build_cannot_honour_is_refused_by_name() {
    let project = Project::with(DOUBLE);
    let name = "FLOWSTATE_IDENTITY_KEY";
    project.flow_with((name, "x"), &["run", "local", "w.yaml"]).refuses(&[name, "unset it"]);
    project.flow_with((name, "x"), &["mcp"]).refuses(&[name]);
    project.flow_with((name, ""), &["run", "local", "w.yaml"]).exits(0);
}

#[test]
fn the_manual_names_every_flag() {
    let manual = String::from_iter(
        std::fs::read_dir(crate::support::repository("docs"))
            .unwrap()
            .filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()),
    );
    for command in [&["validate"][..], &["compile"], &["run", "local"], &["tasks"], &["eval"], &["mcp"], &["version"]] {
        let help = Project::new().flow(&[command, &["--help"]].concat()).exits(0).stdout;
        let words = help.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        let flags: Vec<_> = words.filter(|word| word.starts_with("--")).collect();
        assert!(flags.contains(&"--no-color"), "{help}");
        assert_mentions(&manual, &flags);
    }
}

#[test]
fn a_reader_that_has_gone_changes_nothing() {
    let project = Project::with(DOUBLE);
    project.write("bad.yaml", MISSPELT);
    let cases: [(&[&str], i32); 7] = [
        (&["--help"], 0),
        (&["completion", "bash"], 0),
        (&["tasks", "--expressions"], 0),
        (&["compile", "w.yaml"], 0),
        (&["run", "local", "w.yaml"], 0),
        (&["validate", "w.yaml", "bad.yaml"], 1),
        (&["bogus"], 2),
    ];
    for (arguments, code) in cases {
        let (_, closed) = std::io::pipe().unwrap();
        let status = project.command(arguments).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_written_is_an_error() {
    let project = Project::with(DOUBLE);
    for command in ["compile", "validate"] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        crate::support::Ran::from(project.command(&[command, "w.yaml"]).stdout(full).output().unwrap())
            .refuses(&["cannot write to stdout"]);
    }
}
