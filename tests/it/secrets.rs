//! Secret providers and their access rules, as an operator sets them up.

use std::process::Command;

use serde_json::json;

use crate::support::{Agent, Echo, LOOPBACK_POLICY, Project, Ran, as_saved, assert_mentions, flowfile};

/// A project whose `w.yaml` sends the secret `reference` to `echo` in its step `send`.
pub(crate) fn sending(reference: &str, echo: &Echo) -> Project {
    let step = format!("http: {{url: '{}', bearer: \"${{secret('{reference}')}}\"}}", echo.url);
    let project = Project::with(flowfile(&format!("steps:\n  - id: send\n    retry: {{attempts: 1}}\n    {step}\n")));
    project.write("egress.yaml", LOOPBACK_POLICY);
    project
}

/// `flow` with these words, reaching loopback, and with `env:KEY` set.
pub(crate) fn flow(project: &Project, words: &str) -> Command {
    let mut command = project.command(&Vec::from_iter(words.split(' ')));
    command.env("FLOWSTATE_EGRESS_POLICY", "egress.yaml").env("FLOWSTATE_SECRET_KEY", "from-env");
    command
}

pub(crate) fn ran(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

#[test]
fn each_provider_is_named_by_a_flag_or_by_its_variable() {
    let cases = [
        ("env:KEY", "--secret-env OTHER,KEY", ("ENV_ALLOW", "OTHER, KEY"), "from-env"),
        ("file:db/key", "--secret-dir keys", ("DIR", "keys"), "from-file"),
        #[cfg(unix)]
        (
            "command:db",
            "--secret-command echo --secret-command -n --secret-command from-{{name}}",
            ("COMMAND", "echo:from-{{name}}"),
            "from-db",
        ),
    ];
    for (reference, flags, (variable, value), secret) in cases {
        let echo = Echo::start();
        let project = sending(reference, &echo);
        project.write("keys/db/key", "from-file\n");
        ran(&mut flow(&project, "run local w.yaml")).refuses(&["secret access is not configured on this worker"]);
        ran(&mut flow(&project, &format!("run local w.yaml {flags}"))).exits(0);
        ran(flow(&project, "run w.yaml").env(format!("FLOWSTATE_SECRET_{variable}"), value)).exits(0);
        assert_eq!(echo.tokens(), [secret, secret]);
    }
}

#[cfg(unix)]
#[test]
fn the_keychain_and_1password_are_asked_through_their_programs() {
    use std::os::unix::fs::symlink;
    let cases = [
        ("keychain:db", "--secret-keychain", "find-generic-password -s flowstate -a db -w"),
        (
            "keychain:db",
            "--secret-keychain --secret-keychain-service ours --secret-keychain-namespaced --as-namespace red",
            "find-generic-password -s ours/red -a db -w",
        ),
        ("op:db", "--secret-op", "read --no-newline -- op://flowstate/db/password"),
        ("op:My DB#user", "--secret-op --secret-op-vault ours", "read --no-newline -- op://ours/My DB/user"),
        ("op:db", "--secret-op --secret-op-namespaced", "read --no-newline -- op://_default/db/password"),
    ];
    for (reference, flags, arguments) in cases {
        let echo = Echo::start();
        let project = sending(reference, &echo);
        let run = || ran(flow(&project, &format!("run local w.yaml {flags}")).env("PATH", project.path("bin")));
        run().refuses(&["cannot be started", "install it"]);
        // The stand-ins give their arguments as the secret.
        project.write("bin/.keep", "");
        ["security", "op"].into_iter().for_each(|name| symlink("/bin/echo", project.path("bin").join(name)).unwrap());
        run().exits(0);
        assert_eq!(echo.tokens(), [arguments]);
    }
    let project = sending("op:other/db", &Echo::start());
    ran(&mut flow(&project, "run local w.yaml --secret-op")).refuses(&["with no `/`"]);
    ran(&mut flow(&project, "run local w.yaml --secret-op --as-namespace red"))
        .refuses(&["the operator must make it `namespaced`"]);
}

/// Runs `w.yaml` with a stand-in for `program`. It is `sh`, which takes the program's first argument for its script.
#[cfg(unix)]
fn with_stand_in(project: &Project, [program, first_argument]: [&str; 2], script: &str, flag: &str) -> Ran {
    project.write("bin/.keep", "").write(first_argument, script);
    std::os::unix::fs::symlink("/bin/sh", project.path("bin").join(program)).unwrap();
    ran(flow(project, &format!("run local w.yaml -o json {flag}")).env("PATH", project.path("bin")))
}

#[cfg(unix)]
#[test]
fn op_is_retried_only_when_it_is_out_of_service() {
    let cases = [
        ("Too many requests. Your client has been rate-limited.", "Upstream"),
        ("could not read secret: (503) Service Unavailable", "Upstream"),
        ("dial tcp: lookup failed: no such host", "Upstream"),
        ("could not get item: \\\"network\\\" isn't an item in the vault", "PolicyDenied"),
        ("could not read secret op://flowstate/network/password: not signed in", "PolicyDenied"),
    ];
    for (said, kind) in cases {
        let project = sending("op:network", &Echo::start());
        let script = format!("echo \"[ERROR] {said} hunter2\" >&2; exit 1");
        let run = with_stand_in(&project, ["op", "read"], &script, "--secret-op");
        assert_eq!(run.json()["error"]["kind"], kind, "{said}");
        assert!(!(run.stdout + &run.stderr).contains("hunter2"));
    }
}

#[cfg(unix)]
#[test]
fn the_keychains_hex_is_decoded_unless_the_password_is_hex() {
    let cases = [
        ("6b65790a", "0x6B65790A  \"key\\012\"", "key"),
        ("6b65790a", "\"6b65790a\"", "6b65790a"),
        ("6b6579", "\"6b6579\"", "6b6579"),
        ("deadbeef", "\"deadbeef\"", "deadbeef"),
    ];
    for (printed, described, secret) in cases {
        let echo = Echo::start();
        let script =
            format!("if [ $5 = -w ]; then echo {printed}; else printf '%s\\n' 'password: {described}' >&2; fi");
        let program = ["security", "find-generic-password"];
        with_stand_in(&sending("keychain:db", &echo), program, &script, "--secret-keychain").exits(0);
        assert_eq!(echo.tokens(), [secret]);
    }
}

#[test]
fn access_rules_narrow_what_a_provider_gives() {
    let subject = "workload.subject == 'flowstate:_local/_default/local/sample/send'";
    let parts = "workload.on_behalf_of == 'local-user' && workload.claims.team == 'ops' && workload.step == 'send'";
    let cases = [
        ("{allow: [\"secret.scheme == 'env' && secret.name == 'KEY'\"]}".to_owned(), None),
        (format!("{{allow: [\"{subject}\"]}}"), None),
        (format!("{{allow: [\"{parts}\"]}}"), None),
        ("{allow: [\"identity.issuer == 'flowstate:local'\"]}".into(), None),
        ("{allow: [\"workload.workflow == 'other'\"]}".into(), Some("no allow rule matched")),
        ("{deny: ['false']}".into(), Some("no allow rule matched")),
        ("{allow: ['true'], deny: [\"secret.name == 'KEY'\"]}".into(), Some("deny rule: secret.name == 'KEY'")),
        ("{allow: [\"workload.claims.absent == ''\"]}".into(), Some("rule error")),
        (format!("{{allow: [\"{parts}\"], rule_cost_limit: 1}}"), Some("rule error")),
    ];
    for (rules, refusal) in cases {
        let echo = Echo::start();
        let project = sending("env:KEY", &echo);
        project.write("auth.yaml", format!("secrets: {rules}\n"));
        let run =
            ran(&mut flow(&project, "run local w.yaml --secret-env KEY --auth-policy auth.yaml --as-claim team=ops"));
        match refusal {
            None => drop(run.exits(0)),
            Some(reason) => run.refuses(&["bearer reference env:KEY: denied by secret access policy", reason]),
        }
        assert_eq!(echo.tokens().len(), usize::from(refusal.is_none()), "{rules}");
    }
}

#[test]
fn no_other_spelling_of_a_file_gets_past_a_rule() {
    for name in ["prod/db", "./prod/db", "prod//db", "prod/./db", "prod/db/."] {
        let project = sending(&format!("file:{name}"), &Echo::start());
        project
            .write("keys/prod/db", "x")
            .write("auth.yaml", "secrets: {allow: ['true'], deny: [secret.name == 'prod/db']}");
        ran(&mut flow(&project, "run local w.yaml --secret-dir keys --auth-policy auth.yaml")).refuses(&["deny rule"]);
    }
}

#[test]
fn a_durable_run_is_not_local_and_nobody_gets_nothing() {
    let project = sending("env:KEY", &Echo::start());
    let flags = "w.yaml --secret-env KEY --auth-policy auth.yaml";
    for saved in as_saved("secrets:\n  allow: [\"workload.subject == 'flowstate:_default/local/sample/send'\"]\n") {
        project.write("auth.yaml", saved);
        ran(&mut flow(&project, &format!("run {flags}"))).exits(0);
    }
    ran(&mut flow(&project, &format!("run local {flags}"))).refuses(&["no allow rule matched"]);
    ran(&mut flow(&project, &format!("run {flags} --as-issuer="))).refuses(&["no subject or no issuer"]);
}

#[test]
fn broken_settings_stop_the_start() {
    let project = sending("env:KEY", &Echo::start());
    project.write("auth.yaml", "secrets:\n  allow:\n    - secret.nme == 'KEY'\n  denny: []\n");
    let cases: [(&str, &[&str]); 8] = [
        ("mcp --auth-policy auth.yaml", &["auth.yaml:3:7: the rule", "auth.yaml:4:3: ", "did you mean `deny`"]),
        ("worker --secret-env KEY", &["--auth-policy", "`secrets:`"]),
        ("mcp --secret-dir absent", &["--secret-dir: cannot open", "absent"]),
        ("mcp --secret-dir-namespaced", &["also pass --secret-dir"]),
        ("mcp --secret-env my-key", &["\"my-key\" is not a variable's name"]),
        ("mcp --secret-vault-addr http://vault.test", &["--secret-vault-addr", "https://"]),
        ("mcp --secret-vault-addr https://vault.test", &["FLOWSTATE_SECRET_VAULT_TOKEN"]),
        ("mcp --secret-vault-addr https://vault.test --secret-vault-ca-file w.yaml", &["w.yaml: it holds no cert"]),
    ];
    for (words, reasons) in cases {
        ran(&mut flow(&project, words)).refuses(reasons);
    }
    ran(flow(&project, "mcp").env("FLOWSTATE_SECRET_OP", "maybe")).refuses(&["FLOWSTATE_SECRET_OP", "true or false"]);
}

#[test]
fn a_run_gains_no_secret_by_changing_hands() {
    let echo = Echo::start();
    let project = sending("env:KEY", &echo);
    let started = ran(&mut flow(&project, "run w.yaml --detach --secret-env OTHER")).exits(0);
    assert_mentions(&started.stderr, &["flow watch ID --db ", " --secret-env OTHER`"]);

    let id = started.stdout.trim();
    let mut agent = Agent::connect(&mut flow(&project, "mcp --secret-env KEY"));
    let seen = agent.call("flowstate_get", json!({"workflowId": id, "wait": "300ms"})).json();
    assert_mentions(seen["notice"].as_str().unwrap(), &["nothing is executing this run"]);
    assert!(echo.tokens().is_empty());

    ran(&mut flow(&project, &format!("adopt {id} --secret-env KEY"))).exits(0);
    let seen = agent.call("flowstate_get", json!({"workflowId": id, "wait": "50s"})).json();
    assert_eq!((&seen["status"], echo.tokens()), (&json!("STATUS_COMPLETED"), vec!["from-env".to_owned()]));
}

#[test]
fn a_folder_is_the_same_setting_however_it_is_reached() {
    let project = sending("file:key", &Echo::start());
    project.write("keys/key", "x").write("other/.keep", "");
    let started = ran(&mut flow(&project, "run w.yaml --detach --secret-dir keys")).exits(0);
    for folder in ["./keys/", "other/../keys"] {
        let adopted = ran(&mut flow(&project, &format!("adopt {} --secret-dir {folder}", started.stdout.trim())));
        assert_mentions(&adopted.exits(0).stdout, &["adopted 0 runs"]);
    }
}

/// Runs in users' stores carry these.
#[test]
fn the_name_of_a_profile_of_flags_never_changes() {
    let cases = [
        ("--egress-policy egress.yaml", "--egress-policy DIR/egress.yaml"),
        (
            "--secret-op --secret-env B,A --task-policy tasks.yaml --no-egress",
            "--no-egress --task-policy DIR/tasks.yaml --secret-env A --secret-env B --secret-op --secret-op-vault flowstate",
        ),
    ];
    for (flags, name) in cases {
        let project = sending("env:KEY", &Echo::start());
        project.write("tasks.yaml", "deny: ['true']\r\n");
        ran(&mut flow(&project, &format!("run w.yaml --detach {flags}"))).exits(0);
        let stored = String::from_utf8_lossy(&project.stored_bytes()).into_owned();
        let name = name.replace("DIR", &project.path("").canonicalize().unwrap().display().to_string());
        // The table of profiles has the name, and then the command that executes it.
        assert!(stored.contains(&format!("{name}flow ")), "{flags}");
    }
}
