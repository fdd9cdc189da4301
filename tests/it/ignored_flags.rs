//! A flag that would have no effect is refused. A variable that is set for other commands is not.

use crate::support::{Project, assert_mentions, flowfile};

fn project() -> Project {
    Project::with(flowfile("steps: [{id: a, value: 1}]\n"))
}

#[test]
fn a_flag_that_would_be_ignored_is_refused_by_name() {
    let cases = [
        ("run local w.yaml --secret-op-vault ours", "--secret-op-vault"),
        ("run local w.yaml --secret-op --secret-op-namespaced --secret-op-vault ours", "--secret-op-vault"),
        ("run local w.yaml --secret-keychain-service ours", "--secret-keychain-service"),
        ("run local w.yaml --secret-vault-mount kv", "--secret-vault-mount"),
        ("run local w.yaml --secret-vault-token-file token", "--secret-vault-token-file"),
        (
            "run local w.yaml --secret-vault-addr http://127.0.0.1:1 --secret-vault-kubernetes-mount k8s",
            "--secret-vault-kubernetes-mount",
        ),
        ("run local w.yaml --secret-require-namespace", "--secret-require-namespace"),
        ("run local w.yaml --secret-env= --secret-env-namespace red=RED_", "--secret-env is empty"),
        ("run local w.yaml --plugin-scheme till", "--plugin-scheme"),
        ("validate w.yaml --allow-insecure-plugin-dir", "--allow-insecure-plugin-dir"),
        ("tasks --expressions --plugin-dir plugins", "--plugin-dir"),
        ("test . --debug --timeout 1s", "--timeout"),
        ("run w.yaml --detach --reveal-sensitive", "--reveal-sensitive"),
        ("run w.yaml --detach --interval 5s", "--interval"),
        ("resume ID --detach --plain", "--plain"),
        ("get ID --source -o json", "--output"),
        ("list --address 127.0.0.1:1 --credential-source env --token-file token", "--token-file"),
        ("worker --as-namespace red", "--as-namespace"),
        ("server --insecure-no-auth --identity-claim team", "--identity-claim"),
        ("mcp --workflow-wait 5s", "--workflows"),
        ("mcp --workflows . --only-workflows --run-local-timeout 5s", "--run-local-timeout"),
        ("mcp --workflows . --only-workflows --address 127.0.0.1:1 --no-egress", "--no-egress"),
        ("mcp --workflows . --only-workflows --address 127.0.0.1:1 --as-subject bot", "--as-subject"),
    ];
    let project = project();
    for (words, flag) in cases {
        let ran = project.flow(&Vec::from_iter(words.split(' ')));
        assert!(matches!(ran.code, Some(1 | 2)) && ran.stdout.is_empty(), "{words}: {ran:#?}");
        assert_mentions(ran.stderr.split("Usage:").next().unwrap(), &[flag]);
    }
}

#[test]
fn a_variable_whose_provider_is_off_is_not_refused() {
    for name in ["FLOWSTATE_SECRET_OP_VAULT", "FLOWSTATE_SECRET_KEYCHAIN_SERVICE", "FLOWSTATE_SECRET_VAULT_MOUNT"] {
        project().flow_with((name, "ours"), &["run", "local", "w.yaml"]).exits(0);
    }
}
