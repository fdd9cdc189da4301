//! Auth policies that would admit more than they seem to.

use flowstate_server::AuthPolicy;

fn faults(policy: &str) -> String {
    AuthPolicy::parse(policy.as_bytes()).err().map(|faults| faults.to_string()).unwrap_or_default()
}

fn entry(issuer: &str, more: &str) -> String {
    format!("issuers: [{{name: a, issuer: '{issuer}', audiences: [flow], {more}}}]")
}

#[test]
fn an_empty_restriction_is_refused() {
    let own = |more| entry("https://id.example.com", more);
    let cases = [
        (own("require: []"), "`require` is empty"),
        (own("algorithms: []"), "`algorithms` is empty"),
        (own("max_token_age: 0s"), "`max_token_age` is zero"),
        (own("max_token_age: 0"), "`max_token_age` is zero"),
        ("secrets: {allow: []}".into(), "`allow` is empty"),
        ("secrets: {allow: null}".into(), "`allow` is empty"),
        ("tenancy:".into(), "`tenancy` is blank"),
        ("tenancy: {}".into(), "`tenancy` is empty"),
        ("tenancy: {temporal: {}}".into(), "`temporal` is empty"),
        ("tenancy: {temporal: null}".into(), "`temporal` is blank"),
    ];
    for (policy, words) in cases {
        let faults = faults(&policy);
        assert!(faults.contains(words) && faults.lines().count() == 1, "{policy}: {faults}");
    }
}

#[test]
fn a_public_issuer_needs_a_rule_that_names_an_owner() {
    const CONSUMERS: &str = "9188040d-6c67-4c5b-b112-36a304b66dad";
    let personal = format!("https://login.microsoftonline.com/{CONSUMERS}/v2.0");
    let cases = [
        ("https://token.actions.githubusercontent.com", "repository_owner", "ref"),
        ("https://token.actions.githubusercontent.com/", "sub", "job_workflow_ref"),
        ("https://GitLab.com", "project_path", "ref_protected"),
        ("https://accounts.google.com", "hd", "email_verified"),
        ("https://app.terraform.io", "terraform_organization_id", "terraform_workspace_name"),
        ("https://agent.buildkite.com", "organization_slug", "pipeline_slug"),
        ("https://login.microsoftonline.com/common/v2.0", "tid", "email"),
        ("https://login.microsoftonline.com/organizations/v2.0", "tid", "roles"),
        ("https://login.microsoftonline.com/{tenantid}/v2.0", "tid", "aud"),
        (&personal, "oid", "tid"),
    ];
    let require = |claim| format!("require: [{{claim: {claim}, any_of: [ours]}}]");
    let mapped = |claim| format!("namespace_claim: {claim}, namespace_map: {{ours: shop}}");
    for (issuer, owner, other) in cases {
        for open in [String::new(), require(other), mapped(other), format!("namespace_claim: {owner}")] {
            let faults = faults(&entry(issuer, &open));
            assert!(faults.contains("anybody with an account") && faults.contains(owner), "{issuer} {open}: {faults}");
        }
        for closed in [require(owner), mapped(owner)] {
            assert_eq!(faults(&entry(issuer, &closed)), "", "{issuer} {closed}");
        }
    }
    let everyone = format!("require: [{{claim: tid, any_of: [{CONSUMERS}]}}]");
    assert!(faults(&entry("https://login.microsoftonline.com/common/v2.0", &everyone)).contains("anybody"));
}

#[test]
fn an_issuer_that_belongs_to_one_owner_needs_no_rule() {
    let issuers = [
        "https://login.microsoftonline.com/11111111-2222-3333-4444-555555555555/v2.0",
        "https://token.actions.githubusercontent.com/our-enterprise",
        "https://gitlab.example.com",
    ];
    for issuer in issuers {
        assert_eq!(faults(&entry(issuer, "")), "", "{issuer}");
    }
}
