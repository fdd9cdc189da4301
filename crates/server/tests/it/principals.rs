//! Whom `allowed_principals` names, where one issuer is trusted and where two are.

use flowstate_testkit::issuer::Issuer;
use serde_json::{Value, json};

use crate::site::{Plan, assert_refused};

fn run_for(principal: &str) -> Value {
    let triggers = format!("triggers: {{manual: {{allowed_principals: '{principal}'}}}}");
    json!({"source": format!("edition: v2026.3\nname: guarded\n{triggers}\nsteps: [{{id: a, value: 1}}]")})
}

#[tokio::test]
async fn a_bare_subject_matches_only_where_one_issuer_is_trusted() {
    let ours = Issuer::start();
    let theirs = Issuer::start();
    let (operator, namesake) = (ours.token("operator", "red"), theirs.token("operator", "red"));
    let principal = format!("{}#operator", ours.url);

    let one = Plan::under(&ours.policy()).start().await;
    for listed in ["operator", &principal] {
        one.call(&operator, "Run", run_for(listed)).await;
    }

    let second_entry = theirs.policy().replace("issuers:\n", "").replace("name: test", "name: other");
    let two = Plan::under(&(ours.policy() + &second_entry)).start().await;
    two.call(&operator, "Run", run_for(&principal)).await;
    assert_refused(two.try_call(&operator, "Run", run_for("operator")).await, 403, "permission_denied", &principal);
    for listed in ["operator", &principal] {
        assert_refused(
            two.try_call(&namesake, "Run", run_for(listed)).await,
            403,
            "permission_denied",
            "allowed_principals",
        );
    }
}
