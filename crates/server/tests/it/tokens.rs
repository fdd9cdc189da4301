//! Which tokens are admitted, and as whom.

use flowstate_server::Authenticator;
use flowstate_testkit::issuer::{AUDIENCE, Issuer, Key, encode, now};
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use crate::protocols::grpc;
use crate::site::{Plan, assert_refused, send};

/// `object` with the entries of `changes`, where null removes one.
fn with(mut object: Value, changes: Value) -> Value {
    let entries = object.as_object_mut().unwrap();
    entries.extend(changes.as_object().unwrap().clone());
    entries.retain(|_, value| !value.is_null());
    object
}

/// The caller's tenant, or the refusal with the reason that only the operator sees.
async fn verdict(authenticator: &Authenticator, token: &str) -> Result<String, String> {
    let headers = HeaderMap::from_iter([(http::header::AUTHORIZATION, format!("Bearer {token}").parse().unwrap())]);
    let caller = authenticator.authenticate(&headers).await;
    caller.map(|caller| caller.identity.namespace).map_err(|refusal| format!("{refusal:?}"))
}

#[track_caller]
fn assert_reason(verdict: Result<String, String>, words: &str) {
    assert!(verdict.as_ref().is_err_and(|refusal| refusal.contains(words)), "{words:?} is not in {verdict:?}");
}

#[tokio::test]
async fn each_bad_token_is_refused_for_its_own_reason_and_told_none() {
    let issuer = Issuer::start();
    let rules = "    algorithms: [ES256]\n    max_token_age: 10m\n    require: [{claim: groups, any_of: [ops]}]\n";
    let plan = Plan::under(&(issuer.policy() + rules));
    let authenticator = plan.authenticator.clone();
    let site = plan.start().await;
    let good = with(issuer.claims("clerk", "red"), json!({"groups": ["dev", "ops"]}));
    let key = &issuer.key;
    let other_algorithm = Key::new("EdDSA", "second");
    let unlisted = Key::new("ES384", "third");
    issuer.publish(&[key, &other_algorithm, &unlisted]);
    let claims = |changes| key.sign(&with(good.clone(), changes));
    let header = |changes| key.sign_with(&with(key.header(), changes), &good);
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!([inner]));
    let many = |count: usize| Value::from_iter((good.as_object().unwrap().len()..count).map(|n| (format!("c{n}"), n)));
    let parts = Vec::from_iter(key.sign(&good).split('.').map(str::to_owned));
    let forged_claims = encode(with(good.clone(), json!({"team": "blue"})).to_string());

    let admitted = [
        header(json!({"typ": null})),
        header(json!({"typ": "at+jwt"})),
        header(json!({"typ": "application/at+jwt"})),
        header(json!({"kid": null})),
        claims(json!({"aud": ["other", AUDIENCE], "groups": "ops"})),
        claims(json!({"iat": now() + 25, "nbf": now() + 25})),
        claims(json!({"deep": nested(7), "long": "a".repeat(32_000)})),
        claims(many(64)),
        claims(json!({"exp": now() - 1})),
    ];
    for (index, token) in admitted.iter().enumerate() {
        assert_eq!(
            site.try_call(token, "List", json!({})).await.0,
            200,
            "{index}: {:?}",
            verdict(&authenticator, token).await
        );
    }

    let mut refused = vec![
        ("opaque".into(), "not a JWT"),
        (parts[..2].join("."), "not a JWT"),
        (format!("{}.{}", parts.join("."), parts[2]), "not a JWT"),
        (format!("{}.{}.", encode(r#"{"alg":"none"}"#), parts[1]), "never accepted"),
        (header(json!({"alg": "HS256"})), "never accepted"),
        (header(json!({"alg": null})), "no `alg`"),
        (unlisted.sign(&good), "never accepted"),
        (other_algorithm.sign(&good), "not among the `algorithms`"),
        (header(json!({"alg": "RS256"})), "no usable RS256 key"),
        (header(json!({"kid": "unknown"})), "no usable ES256 key"),
        (header(json!({"kid": 1})), "no `kid`"),
        (header(json!({"typ": "dpop+jwt"})), "`typ`"),
        (header(json!({"padding": "a".repeat(50_000)})), "over 65536 bytes"),
        (Key::new("ES256", "first").sign(&good), "signature"),
        (format!("{}.{forged_claims}.{}", parts[0], parts[2]), "signature"),
        (format!("{}.{}.", parts[0], parts[1]), "signature"),
        (claims(json!({"long": "a".repeat(33_000)})), "over 32768 bytes"),
        (claims(many(65)), "more than 64 claims"),
        (claims(json!({"deep": nested(8)})), "more than 8 deep"),
        (claims(json!({"act": {"sub": "controller"}})), "`act`"),
        (claims(json!({"may_act": {"sub": "controller"}})), "`may_act`"),
        (claims(json!({"iss": null})), "no `iss`"),
        (claims(json!({"iss": format!("{}/", issuer.url)})), "no issuer"),
        (claims(json!({"sub": null})), "no `sub`"),
        (claims(json!({"sub": ""})), "no `sub`"),
        (claims(json!({"aud": null})), "none of the `audiences`"),
        (claims(json!({"aud": ["other"]})), "none of the `audiences`"),
        (claims(json!({"exp": null})), "no `exp`"),
        (claims(json!({"exp": "never"})), "no `exp`"),
        (claims(json!({"exp": now() - 31})), "expired"),
        (claims(json!({"iat": null})), "no `iat`"),
        (claims(json!({"iat": now() + 600})), "`iat` is in the future"),
        (claims(json!({"nbf": now() + 600})), "`nbf` is in the future"),
        (claims(json!({"nbf": "soon"})), "no `nbf`"),
        (claims(json!({"iat": now() - 631})), "`max_token_age`"),
        (claims(json!({"groups": ["dev"]})), "`groups` is not as `require` asks"),
        (claims(json!({"groups": null})), "`groups` is not as `require` asks"),
        (claims(json!({"team": null})), "no `team`"),
        (claims(json!({"team": ["red"]})), "no `team`"),
    ];
    refused.extend(["crit", "jwk", "jku", "x5u", "x5c"].map(|name| (header(json!({name: []})), name)));
    refused.extend(
        ["", "Red", "_default", "-red", "a/b", &"a".repeat(64)]
            .map(|team| (claims(json!({"team": team})), "not a tenant's name")),
    );
    for (token, reason) in refused {
        assert_reason(verdict(&authenticator, &token).await, reason);
        let response = site.rpc("List", &json!({})).bearer_auth(&token).send().await.unwrap();
        assert_eq!(response.status(), 401, "{reason}");
        assert_eq!(response.headers()["www-authenticate"], r#"Bearer error="invalid_token""#);
        let generic = json!({"code": "unauthenticated", "message": "the token was not accepted; the server's log has the reason"});
        assert_eq!(response.json::<Value>().await.unwrap(), generic);
    }
}

#[tokio::test]
async fn every_path_but_the_probes_needs_one_bearer_token() {
    let issuer = Issuer::start();
    let site = Plan::under(&issuer.policy()).start().await;
    let token = issuer.token("clerk", "red");
    let list = || site.rpc("List", &json!({}));
    let mut requests = vec![list().basic_auth("clerk", Some(&token)), list().bearer_auth(&token).bearer_auth(&token)];
    requests.extend(["/", "/metrics", "/webhooks/a/b", "/healthz/"].map(|path| site.get(path)));
    requests.extend(flowstate_api::descriptor::methods().iter().map(|method| site.rpc(&method.name, &json!({}))));
    for request in requests {
        assert_refused(send(request).await, 401, "unauthenticated", "Authorization: Bearer");
    }
    assert_eq!(grpc(&site, "List", &[]).await.1, "16");
    assert_eq!(send(list().header("authorization", format!("bearer {token}"))).await.0, 200);
    assert_eq!((send(site.get("/healthz")).await.0, send(site.get("/readyz")).await.0), (200, 200));
}

#[tokio::test]
async fn every_algorithm_verifies_and_only_a_fitting_key_is_used() {
    let issuer = Issuer::start();
    let keys = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES512", "EdDSA"]
        .map(|name| Key::new(name, name));
    issuer.publish(&Vec::from_iter(&keys));
    let authenticator = Plan::under(&issuer.policy()).authenticator;
    let claims = issuer.claims("clerk", "red");
    for key in &keys {
        assert_eq!(verdict(&authenticator, &key.sign(&claims)).await.unwrap(), "red");
        let forged = Key::new("EdDSA", "").sign_with(&key.header(), &claims);
        assert_reason(verdict(&authenticator, &forged).await, "signature");
    }
    let rsa = &keys[0];
    assert_reason(verdict(&authenticator, &rsa.sign_with(&json!({"alg": "RS256"}), &claims)).await, "several keys");

    let modulus = |bytes| json!({"n": encode(vec![0xff; bytes])});
    for unfit in [
        json!({"use": "enc"}),
        json!({"key_ops": ["encrypt"]}),
        json!({"alg": "PS256"}),
        modulus(255),
        modulus(1025),
        json!({"n": ""}),
    ] {
        issuer.answer_keys_with(
            &json!({"keys": [with(rsa.jwk(), unfit), "junk", {"kty": "oct", "k": "AA"}]}).to_string(),
        );
        assert_reason(verdict(&Plan::under(&issuer.policy()).authenticator, &rsa.sign(&claims)).await, "no usable");
    }
}

#[tokio::test]
async fn a_rotated_key_is_taken_at_once_and_made_up_ones_cost_no_more_fetches() {
    let issuer = Issuer::start();
    let site = Plan::under(&issuer.policy()).start().await;
    let claims = issuer.claims("clerk", "red");
    let status = async |key: &Key| site.try_call(&key.sign(&claims), "List", json!({})).await.0;
    assert_eq!(status(&issuer.key).await, 200);
    let next = Key::new("ES256", "next");
    issuer.publish(&[&next]);
    assert_eq!((status(&next).await, status(&issuer.key).await), (200, 401));
    for n in 0..5 {
        assert_eq!(status(&Key::new("ES256", &format!("made-up-{n}"))).await, 401);
    }
    assert_eq!((status(&next).await, issuer.fetches()), (200, 2));
}

#[tokio::test]
async fn without_the_issuers_keys_nobody_is_let_in_or_blamed() {
    let issuer = Issuer::start();
    for (keys, cause) in [("{}".into(), "not a key set"), (" ".repeat(2 << 20), "over 1048576 bytes")] {
        issuer.answer_keys_with(&keys);
        let plan = Plan::under(&issuer.policy());
        assert_reason(verdict(&plan.authenticator, &issuer.token("clerk", "red")).await, cause);
        assert_refused(
            plan.start().await.try_call(&issuer.token("clerk", "red"), "List", json!({})).await,
            503,
            "unavailable",
            "try again",
        );
    }
    issuer.publish(&[&issuer.key]);
    let slashed = format!("{}/", issuer.url);
    let policy = issuer.policy().replace(&issuer.url, &slashed);
    let token = issuer.key.sign(&with(issuer.claims("clerk", "red"), json!({"iss": slashed})));
    assert_reason(verdict(&Plan::under(&policy).authenticator, &token).await, "is about the issuer");
    let direct = Plan::under(&format!("{policy}    jwks_url: {}/keys\n", issuer.url));
    assert_eq!(verdict(&direct.authenticator, &token).await.unwrap(), "red");
}

#[tokio::test]
async fn the_first_entry_that_admits_a_token_names_its_tenant() {
    let issuer = Issuer::start();
    let policy = format!(
        "issuers:
  - {{name: admins, issuer: &url '{}', audiences: [flowstate], namespace: ops, require: [{{claim: admin, any_of: [true, 7]}}]}}
  - {{name: teams, issuer: *url, audiences: [flowstate, tool], namespace_claim: team, namespace_map: {{Red Team: red}}}}
  - {{name: others, issuer: *url, audiences: [flowstate], namespace: guests}}",
        issuer.url
    );
    let authenticator = Plan::under(&policy).authenticator;
    let token = |changes| issuer.key.sign(&with(issuer.claims("clerk", "Red Team"), changes));
    for (admin, tenant) in [(json!(true), "ops"), (json!("true"), "ops"), (json!([1, 7]), "ops"), (json!(false), "red")]
    {
        assert_eq!(verdict(&authenticator, &token(json!({"admin": admin}))).await.unwrap(), tenant);
    }
    assert_reason(verdict(&authenticator, &token(json!({"team": "red"}))).await, "does not list");

    let for_tool = authenticator.for_resource("tool", HeaderValue::from_static("Bearer"));
    assert_reason(verdict(&for_tool, &token(json!({}))).await, "lacks tool");
    assert_eq!(verdict(&for_tool, &token(json!({"aud": "tool"}))).await.unwrap(), "red");
}

#[tokio::test]
async fn a_gate_is_answered_by_the_identity_in_the_token() {
    let source = "edition: v2026.3
name: approval
signals: {go: {allow: [{claims: {role: approver}}], distinct_from_starter: true}}
steps: [{id: gate, wait_for_signal: {name: go}}]
outputs: {sender: {value: '${steps.gate.sender}'}}";
    let issuer = Issuer::start();
    let site = Plan::under(&issuer.policy()).start().await;
    let token = |name, role| {
        issuer.key.sign(&with(issuer.claims(name, "red"), json!({"role": role, "level": 3, "email": "x"})))
    };
    let id = site.call(&token("clerk", "approver"), "Run", json!({"source": source})).await["workflowId"].take();
    let signal = json!({"workflowId": id, "name": "go"});
    for sender in [token("clerk", "approver"), token("controller", "reader")] {
        let refused = site.try_call(&sender, "Signal", signal.clone()).await;
        assert!(!refused.1.to_string().contains("--as-"), "{refused:?}");
        assert_refused(refused, 403, "permission_denied", "`signals:` policy");
    }
    site.call(&token("controller", "approver"), "Signal", signal).await;
    let ended =
        site.call(&token("auditor", ""), "Get", json!({"workflowId": id, "wait": "50s", "waitForEnd": true})).await;
    assert_eq!(ended["starter"], format!("{}#clerk", issuer.url));
    let sender =
        flowstate_api::json::run_document(&flowstate_api::json::from_json(&ended).unwrap())["runOutputs"]["sender"]
            .take();
    assert_eq!((&sender["local"], &sender["identity"]["subject"]), (&json!(false), &json!("controller")), "{sender}");
    assert_eq!(
        (&sender["identity"]["namespace"], &sender["identity"]["deployment"]),
        (&json!("red"), &json!("test")),
        "{sender}"
    );
}
