//! `exec`, under grants and under a policy.

use std::fs;

use serde_json::{Value, json};

use super::steps;
use crate::support::{Project, assert_mentions, eventually};

impl Project {
    /// A step that runs `argv` in `work`, with `more` inputs.
    fn exec_step(&self, argv: &Value, more: &str) -> String {
        fs::create_dir_all(self.path("work")).unwrap();
        format!("{{id: a, exec: {{argv: {argv}, dir: {:?}, {more}}}}}", self.path("work"))
    }

    fn exec(&self, argv: Value, more: &str, flags: &[&str]) -> Value {
        self.write("w.yaml", steps(&[&self.exec_step(&argv, more)]));
        self.run(&[&["-o", "json"], flags].concat()).json()
    }

    fn allow_command(&self, words: &str, flags: &[&str]) {
        fs::create_dir_all(self.path("work")).unwrap();
        let ran = self.flow(&[&["allow", "--command", words, "--in", "work"], flags].concat()).exits(0);
        assert_mentions(&ran.stderr, &["all the rights of your account", "change these permissions"]);
    }
}

fn outputs(run: &Value) -> &Value {
    assert_eq!(run["status"], "STATUS_COMPLETED", "{run}");
    &run["outputs"]["steps"]["a"]
}

/// Whether the process whose id is in the file `name` has ended.
fn is_gone(project: &Project, name: &str) -> bool {
    let id = fs::read_to_string(project.path(name)).unwrap();
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", id.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_none_or(|state| *state == b'Z')
}

#[test]
fn a_command_has_no_shell_a_clean_environment_and_bounded_output() {
    let project = Project::new();
    ["echo", "env", "sh"].iter().for_each(|program| project.allow_command(program, &["--env", "MODE"]));
    assert_eq!(outputs(&project.exec(json!(["echo", "$HOME; *", "é"]), "", &[]))["stdout"], "$HOME; * é\n");
    let env = project.exec(json!(["env"]), "env: {MODE: fast}", &[]);
    let env = outputs(&env)["stdout"].as_str().unwrap();
    assert!(env.contains("MODE=fast") && env.contains("PATH=") && !env.contains("FLOWSTATE"), "{env}");

    let run = project.exec(json!(["sh", "-c", "yes | head -c 3000000; printf 'bad \\377' >&2; exit 3"]), "", &[]);
    let ran = outputs(&run);
    assert_eq!(
        (&ran["exit_code"], &ran["stdout_truncated"], &ran["stderr"]),
        (&json!(3), &json!(true), &json!("bad \u{fffd}"))
    );
    assert_eq!(ran["stdout"].as_str().unwrap().len(), 128 << 10);
    let run = project.exec(json!(["sh", "-c", "sleep 600 & echo $! > child; kill -9 $$"]), "", &[]);
    assert_eq!((&outputs(&run)["exit_code"], &outputs(&run)["signal"]), (&json!(-1), &json!("killed")));
    eventually(|| is_gone(&project, "work/child"));
}

#[test]
fn a_grant_covers_only_its_leading_arguments_directories_and_variables() {
    let project = Project::new();
    project.allow_command("echo 'two words'", &[]);
    outputs(&project.exec(json!(["echo", "two words", "more"]), "", &[]));
    let is_denied = |run: Value| assert_eq!(run["error"]["kind"], "PolicyDenied", "{run}");
    is_denied(project.exec(json!(["echo", "two", "words"]), "", &[]));
    is_denied(project.exec(json!(["echo"]), "", &[]));
    is_denied(project.exec(json!(["echo", "two words"]), "env: {MODE: a}", &[]));
    is_denied(project.exec(json!(["echo", "two words"]), "", &["--no-egress"]));
    std::os::unix::fs::symlink(project.path(""), project.path("work/out")).unwrap();
    fs::create_dir(project.path("workshop")).unwrap();
    for dir in ["work/out", "work/..", "workshop", "missing"] {
        project.write(
            "w.yaml",
            steps(&[&format!("{{id: a, exec: {{argv: [echo, two words], dir: {:?}}}}}", project.path(dir))]),
        );
        is_denied(project.run(&["-o", "json"]).json());
    }
    project.flow(&["allow", "--command", "echo", "--env", "LD_PRELOAD"]).exits(2);
    assert_mentions(&project.type_in("permissions").stdout, &["command", "echo 'two words'"]);
    project.type_in("revoke --command echo").exits(0);
    is_denied(project.exec(json!(["echo", "two words"]), "", &[]));
}

#[test]
fn a_run_waits_for_its_command_and_the_answer_says_how_to_allow_it() {
    let project = Project::new();
    let mut agent = project.agent();
    let started =
        agent.must("run", json!({"source": steps(&[&project.exec_step(&json!(["echo", "${run.run_id}"]), "")])}));
    let command = format!("flow allow --command echo --in {}", project.path("work").display());
    assert_eq!(started["needs"][0]["command"], command);
    let id = started["workflowId"].as_str().unwrap();
    assert_eq!(project.request_of(id)["kind"], "command");
    project.type_in(&format!("allow --run {id}")).refuses(&["cannot be given to one run"]);
    project.type_in(&command).exits(0);
    assert_eq!(project.ended(id)["status"], "STATUS_COMPLETED");
}

#[test]
fn the_process_group_dies_with_its_attempt_or_with_flow_and_the_outcome_is_unknown() {
    let project = Project::new();
    project.allow_command("sh", &[]);
    let stubborn = json!(["sh", "-c", "trap '' TERM; echo ran >> runs; sleep 600 & echo $! > new; mv new child; wait"]);
    let mut agent = project.agent();
    let id = agent.start(json!({"source": steps(&[&project.exec_step(&stubborn, "")])}));
    eventually(|| project.path("work/child").exists());
    agent.kill();
    eventually(|| is_gone(&project, "work/child"));
    let _next = project.agent();
    assert_eq!(project.ended(&id)["error"]["kind"], "UpstreamUnknown");
    assert_eq!(fs::read_to_string(project.path("work/runs")).unwrap(), "ran\n");

    let timed = project.exec_step(&stubborn, "").replace("id: a,", "id: a, timeout: 2s,");
    assert_mentions(
        &project.write("w.yaml", steps(&[&timed])).run(&["-o", "json"]).exits(1).stdout,
        &["UpstreamUnknown", "outcome=timed_out"],
    );
    eventually(|| is_gone(&project, "work/child"));
}

#[test]
fn a_policy_decides_programs_directories_variables_and_bounds() {
    let project = Project::new();
    let policy = |more: &str| {
        let text = format!(
            "exec:\n  executables: {{sh: /bin/sh}}\n  roots: [{:?}]\n  env: {{MODE: fixed}}\n  env_authored: [MODE, WHO]\n  deny: [\"argv.exists(a, a.contains('rm '))\"]\n  {more}",
            project.path("")
        );
        project.write("exec.yaml", text);
    };
    let exec =
        |script: &str, more: &str| project.exec(json!(["sh", "-c", script]), more, &["--exec-policy", "exec.yaml"]);
    assert_mentions(&project.exec(json!(["sh"]), "", &[])["error"].to_string(), &["PolicyDenied", "--exec-policy"]);
    policy("timeout: 1m\n  max_output_bytes: 10");
    let run = exec("echo $MODE$WHO$HOME and more", "env: {MODE: mine, WHO: me}");
    assert_eq!((&outputs(&run)["stdout"], &outputs(&run)["stdout_truncated"]), (&json!("fixedme an"), &json!(true)));
    assert_mentions(&exec("rm x", "")["error"].to_string(), &["PolicyDenied", "deny rule"]);
    assert_mentions(&exec("true", "env: {PATH: .}")["error"].to_string(), &["PolicyDenied", "env_authored"]);
    policy("timeout: 50ms\n  max_output_bytes: 1KiB");
    assert_mentions(&exec("while :; do :; done", "")["error"].to_string(), &["LimitExceeded", "outcome=timed_out"]);

    let digest = format!("timeout: 1m\n  max_output_bytes: 1\n  executable_sha256: {{sh: '{}'}}", "0".repeat(64));
    for (more, words) in [
        ("timeout: 2h\n  max_output_bytes: 1", "at most 1h"),
        ("timeout: 1m", "max_output_bytes"),
        ("timeout: 1m\n  max_output_bytes: 1\n  env_passthrough: [LD_PRELOAD]", "load other code"),
        (&digest, "its SHA-256 is"),
    ] {
        policy(more);
        project.run(&["--exec-policy", "exec.yaml"]).refuses(&["exec.yaml:", words]);
    }
}
