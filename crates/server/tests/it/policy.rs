//! Reading an auth policy.

use flowstate_server::{Attribution, AuthPolicy, Authenticator};

const WHOLE: &str = "\
issuers:
  - name: people
    kind: oidc
    issuer: https://login.example.com/realm
    audiences: [flowstate, https://flow.example.com/mcp]
    algorithms: [ES512, EdDSA]
    jwks_url: https://login.example.com/keys?realm=1
    max_token_age: 1h
    require: [{claim: verified, any_of: [true]}]
    role: staff
    namespace_claim: department
    namespace_map: {Accounts Payable: finance}
  - name: builds
    issuer: https://gitlab.example.com
    audiences: [flowstate]
    namespace_claim: namespace_path
tenancy:
  temporal: {finance: prod-finance}
  default: prod
secrets:
  allow: ['secret.scheme == \"env\"']
federation:
  issuer: https://flow.example.com
  assertion_lifetime: 10m
  deny: ['target == \"ledger\" && workload.namespace != \"finance\"']
  targets:
    - name: ledger
      client_credentials: {token_url: 'https://ledger.example.com/token', client_id: flow, scopes: [read]}
    - name: archive
      aws: {role_arn: 'arn:aws:iam::1:role/archive', duration: 1h}
";

const MTLS: &str = "name: mesh, kind: mtls, issuer: mesh, client_ca_file: ca.pem, subject_from: uri_san";

#[test]
fn a_policy_with_every_section_is_read_however_it_was_saved() {
    let marked = format!("\u{feff}{}", WHOLE.replace('\n', "\r\n"));
    for bytes in [WHOLE.into(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        let policy = AuthPolicy::parse(&bytes).unwrap();
        assert!(policy.secrets.is_some());
        let trusts = |issuer: &str, resource: &str| {
            flowstate_server::ProtectedResource::new(resource.parse().unwrap(), vec![issuer.into()], &policy).is_ok()
        };
        assert!(trusts("https://login.example.com/realm", "https://flow.example.com/mcp"));
        assert!(!trusts("https://gitlab.example.com", "https://flow.example.com/mcp"));
        assert_eq!(policy.warnings().count(), 2);
    }
}

#[test]
fn each_fault_is_named_at_its_line() {
    let cases = [
        ("  - name: builds", "  - name: people", 13, "two issuers are named `people`"),
        ("kind: oidc", "kind: saml", 3, "one of oidc, mtls"),
        ("role: staff", "rolle: staff", 10, "did you mean `role`?"),
        ("role: staff", "client_ca_file: ca.pem", 10, "is for `kind: mtls`"),
        ("role: staff", "namespace: finance", 10, "keep one"),
        ("https://login.example.com/realm", "http://login.example.com", 4, "must start with https://"),
        ("https://login.example.com/realm", "login.example.com", 4, "not a URL"),
        ("https://login.example.com/realm", "https://a:b@login.example.com", 4, "a user name or a password"),
        ("/realm\n", "/realm?a\n", 4, "a query or a fragment"),
        ("/realm\n", "/realm#a\n", 4, "a query or a fragment"),
        ("https://login.example.com/keys", "http://login.example.com/keys", 7, "must start with https://"),
        ("issuer: https://gitlab.example.com", "issuer: https://login.example.com/realm", 14, "another `jwks_url`"),
        ("    audiences: [flowstate]\n", "", 13, "has no `audiences`"),
        ("audiences: [flowstate]", "audiences: []", 15, "is empty"),
        ("audiences: [flowstate]", "audiences: flowstate", 15, "put it in `[...]`"),
        ("ES512", "HS256", 6, "not `HS256`"),
        ("max_token_age: 1h", "max_token_age: 60", 8, "such as 10m"),
        ("claim: verified", "claim: exp", 9, "cannot be required"),
        ("any_of: [true]", "any_of: []", 9, "is empty"),
        ("{Accounts Payable: finance}", "{}", 12, "refuses every token"),
        ("Payable: finance", "Payable: Finance", 12, "not a tenant's name"),
        ("namespace_claim: department", "namespace: finance", 12, "needs a `namespace_claim`"),
        ("namespace_claim: namespace_path", "require: [{claim: ref, any_of: [main]}]", 13, "either every issuer"),
        ("gitlab.example.com", "gitlab.com", 14, "anybody with an account"),
        ("{finance: prod-finance}", "{Finance: prod-finance}", 18, "not a tenant's name"),
        ("lifetime: 10m", "lifetime: 2h", 24, "from 0s to 1h"),
        ("target ==", "targte ==", 25, "is invalid"),
        ("client_id: flow, ", "", 28, "has no `client_id`"),
        ("name: archive", "name: ledger", 29, "two targets"),
        ("      aws: {role_arn: 'arn:aws:iam::1:role/archive', duration: 1h}\n", "", 29, "exactly one of"),
    ];
    for (from, to, line, words) in cases {
        let faults = AuthPolicy::parse(WHOLE.replacen(from, to, 1).as_bytes()).expect_err(to).to_string();
        let is_the_one =
            faults.starts_with(&format!("{line}:")) && faults.contains(words) && faults.lines().count() == 1;
        assert!(is_the_one, "{to}: {faults}");
    }
}

/// Read as absent, each of these would admit more tokens than its writer meant to.
#[test]
fn a_restriction_left_blank_is_a_fault() {
    for key in ["require", "namespace", "namespace_claim", "namespace_map", "algorithms", "max_token_age"] {
        let policy = format!("issuers:\n  - name: a\n    issuer: https://a.example\n    audiences: [a]\n    {key}:\n");
        let faults = AuthPolicy::parse(policy.as_bytes()).expect_err(key).to_string();
        assert!(faults.starts_with("5:") && faults.contains("give it a value or remove it"), "{faults}");
    }
}

#[test]
fn a_server_refuses_by_name_what_it_cannot_enforce() {
    let refusal = |text: &str| {
        Authenticator::new(&AuthPolicy::parse(text.as_bytes()).unwrap(), None, Attribution::default()).err().unwrap()
    };
    assert!(refusal(&format!("issuers: [{{{MTLS}}}]")).0.contains("\"mesh\" has `kind: mtls`"));
    assert!(refusal("secrets: {allow: ['true']}").0.contains("no `issuers:`"));
    for (more, words) in
        [("audiences: [a]", "takes no `audiences`"), ("require: [{claim: sub, any_of: [a]}]", "only claim")]
    {
        let faults = AuthPolicy::parse(format!("issuers: [{{{MTLS}, {more}}}]").as_bytes()).unwrap_err().to_string();
        assert!(faults.contains(words), "{faults}");
    }
}
