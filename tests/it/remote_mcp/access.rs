//! Who gets in, and how a host learns where to get a token.

use flowstate_testkit::issuer::{AUDIENCE, Issuer, Key, now};
use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, ERAS, Era, header, http};
use super::{RESOURCE, SERVE, SERVER, Site};
use crate::support::assert_mentions;

const METADATA: &str = "/.well-known/oauth-protected-resource";

#[test]
fn the_metadata_needs_no_token_and_can_only_be_read() {
    for command in [SERVE, SERVER, &["server"]] {
        let site = Site::start(command, &[]);
        let ask = |method| http().request(method, format!("{}{METADATA}/mcp", site.origin)).send().unwrap();
        assert_eq!(
            ask(Method::GET).json::<Value>().unwrap(),
            json!({"resource": RESOURCE, "authorization_servers": [site.issuer.url], "bearer_methods_supported": ["header"]})
        );
        assert_eq!(header(&ask(Method::HEAD), "content-type"), "application/json");
        let refused = ask(Method::POST);
        assert_eq!((refused.status().as_u16(), header(&refused, "allow")), (405, "GET, HEAD"));
    }
}

#[test]
fn the_endpoint_is_exactly_the_path_of_the_resource() {
    for (resource, path, others) in
        [("https://flow.example", "", ["/mcp", "/x"]), ("https://flow.example/a/b", "/a/b", ["/a/b/", "/"])]
    {
        let site = Site::named(resource, SERVE, &[]);
        let knock = |path| {
            Client::new(format!("{}{path}", site.origin), site.token("a", "red", |_| {}), Era::Stateless)
                .knock()
                .status()
        };
        assert_eq!([path, others[0], others[1]].map(knock), [200, 404, 404]);
        assert_eq!(http().get(format!("{}{METADATA}{path}", site.origin)).send().unwrap().status(), 200);
    }
}

#[test]
fn a_token_that_is_not_for_this_resource_gets_401_and_the_way_to_the_metadata() {
    for command in [SERVE, SERVER] {
        let site = Site::start(command, &[]);
        let with = |claim: &str, value: Value| site.token("a", "red", |claims| claims[claim] = value);
        let without =
            |claim: &str| site.token("a", "red", |claims| drop(claims.as_object_mut().unwrap().remove(claim)));
        let mut forged = site.issuer.claims("a", "red");
        forged["aud"] = RESOURCE.into();
        let tokens = [
            ("none", String::new()),
            ("not a JWT", "token".into()),
            ("another key", Key::new("ES256", "first").sign(&forged)),
            ("another issuer", with("iss", json!("https://other.example"))),
            ("another audience of the policy", with("aud", json!(AUDIENCE))),
            ("expired", with("exp", json!(now() - 600))),
            ("not yet valid", with("nbf", json!(now() + 600))),
            ("no subject", without("sub")),
            ("no expiry", without("exp")),
            ("delegated", with("act", json!({"sub": "b"}))),
            ("delegable", with("may_act", json!({"sub": "b"}))),
        ];
        for era in ERAS {
            let client = site.client(era, "a", "red");
            assert_eq!(client.with_token(with("aud", json!([AUDIENCE, RESOURCE]))).knock().status(), 200);
            for (fault, token) in &tokens {
                let refused = client.with_token(token.clone()).knock();
                assert_eq!(refused.status(), 401, "{command:?}, {fault}");
                assert_eq!(
                    header(&refused, "www-authenticate"),
                    format!("Bearer resource_metadata=\"https://flow.example{METADATA}/mcp\"")
                );
            }
        }
    }
}

#[test]
fn with_no_resource_named_the_server_takes_the_tokens_that_its_rpcs_take() {
    let site = Site::launch(Issuer::start(), AUDIENCE, &["server", "--mcp", "--auth-policy", "auth.yaml"]);
    let client = site.client(Era::Stateless, "a", "red");
    assert_eq!([client.knock().status(), client.with_token(String::new()).knock().status()], [200, 401]);
}

#[test]
fn a_server_has_no_mcp_unless_asked() {
    assert_eq!(Site::start(&["server"], &[]).client(Era::Stateless, "a", "red").knock().status(), 404);
}

#[test]
fn a_page_of_another_origin_is_refused_whatever_its_token() {
    for command in [SERVE, SERVER] {
        let site = Site::start(command, &[]);
        let client = site.client(Era::Stateless, "a", "red");
        let knock = |(name, value): (&str, &str)| {
            client.request("tools/list", json!({})).header(name, value).send().unwrap().status()
        };
        let foreign = [("origin", "https://other.example"), ("origin", "null"), ("sec-fetch-site", "cross-site")];
        assert_eq!(foreign.map(knock), [403; 3]);
        assert_eq!([("origin", site.origin.as_str()), ("host", "flow.example")].map(knock), [200; 2]);
    }
}

#[test]
fn a_session_belongs_to_whoever_opened_it() {
    for command in [SERVE, SERVER] {
        let site = Site::start(command, &[]);
        let owner = site.client(Era::Sessions, "owner", "red");
        let colleague = owner.with_token(site.token("colleague", "red", |_| {}));
        let others = [Method::GET, Method::DELETE].map(|method| colleague.bare(method).send().unwrap());
        let cancel = colleague.notify("notifications/cancelled", json!({"requestId": 1}));
        for refused in others.into_iter().chain([cancel, colleague.knock()]) {
            assert_eq!(refused.status(), 403);
            assert_mentions(&refused.text().unwrap(), &["somebody else opened this session"]);
        }
        assert_mentions(&site.server.log.until("#owner"), &["refusal", "#colleague"]);

        let renewed = owner.with_token(site.token("owner", "red", |claims| claims["jti"] = "later".into()));
        assert_eq!(renewed.knock().status(), 200);
        assert!(renewed.bare(Method::DELETE).send().unwrap().status().is_success());
        assert_eq!(owner.knock().status(), 404);
    }
}
