//! `flow secret`: where a secret goes, and where it never does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Api, TOKEN, secret_step, steps};
use crate::support::{Project, assert_mentions, encodings};

#[test]
fn a_secret_is_refused_to_a_second_allowed_host_and_is_in_no_byte_of_the_store() {
    let (project, other) = (Project::new(), Api::ok());
    let elsewhere = other.url("/");
    let own = Api::answering(move |request| match request.target.split('?').next().unwrap() {
        "/moved" => (307, format!("Location: {elsewhere}?{}\r\n", request.header("x-key")), String::new()),
        _ => (200, String::new(), request.header("authorization").into()),
    });
    project.type_in(&format!("secret set TOKEN --for {}", own.host)).exits(0);
    project.type_in(&format!("allow {}", other.host)).exits(0);
    let run = |step: &str| project.write("w.yaml", steps(&[step])).type_in("run w.yaml");

    run(&secret_step("own", &own.url("/echo"))).exits(0);
    assert_eq!(own.requests()[0].header("authorization"), format!("Bearer {TOKEN}"));
    assert_mentions(&run(&secret_step("other", &other.url("/"))).exits(1).stderr, &[&format!("only {}", own.host)]);
    let in_header =
        |url| format!("{{id: get, http: {{url: '{url}', headers: {{X-Key: \"${{secret('user:TOKEN')}}\"}}}}}}");
    let in_body = format!(
        "{{id: post, http: {{method: POST, url: '{}', json: {{key: \"${{secret('user:TOKEN')}}\"}}}}}}",
        own.url("/moved")
    );
    for step in [in_header(other.url("/")), in_header(own.url("/moved")), in_body] {
        run(&step).exits(1);
    }
    assert_eq!(other.targets(), [""; 0]);
    // This redirect can be followed without the secret.
    run(&secret_step("get", &own.url("/moved"))).exits(0);
    assert_eq!(own.targets(), ["/echo", "/moved", "/moved", "/moved"]);
    assert!(other.requests().len() == 1 && !format!("{:?}", other.requests()).contains(TOKEN));

    let stored = project.stored_bytes();
    assert!(encodings(TOKEN).iter().all(|form| !String::from_utf8_lossy(&stored).contains(form)));
    for line in ["permissions", "secret list", "secret list -o json"] {
        let listed = project.type_in(line).exits(0).stdout;
        assert!(listed.contains("TOKEN") && !listed.contains(TOKEN), "{listed}");
    }
}

#[test]
fn a_new_value_keeps_the_hosts_and_profiles_and_only_the_owner_can_read_it() {
    let (project, api) = (Project::new(), Api::ok());
    project.write("c.toml", "").write("w.yaml", steps(&[&secret_step("get", &api.url("/"))]));
    project.type_in(&format!("secret set TOKEN --for {} --profile work --config c.toml", api.host)).exits(0);
    let config = fs::read(project.path("c.toml")).unwrap();

    for (index, piped) in crate::support::as_saved("second\n").into_iter().enumerate() {
        project.pipe(piped, &["secret", "set", "TOKEN", "--config", "c.toml"]).exits(0);
        project.type_in("run local w.yaml --profile work --config c.toml").exits(0);
        assert_eq!(api.requests()[index].header("authorization"), "Bearer second");
    }
    assert_eq!(fs::read(project.path("c.toml")).unwrap(), config);
    assert_eq!(fs::metadata(project.path("secrets.toml")).unwrap().permissions().mode() & 0o777, 0o600);

    project.type_in("secret remove TOKEN --config c.toml").refuses(&["no secret"]);
    project.type_in("secret remove TOKEN --profile work --config c.toml").exits(0);
    assert!(!fs::read_to_string(project.path("secrets.toml")).unwrap().contains("second"));
}

#[test]
fn a_value_that_is_empty_too_large_or_on_the_command_line_is_refused_and_not_repeated() {
    let project = Project::new();
    project.pipe("\n", &["secret", "set", "A"]).refuses(&["empty"]);
    project.pipe("x".repeat(65 << 10), &["secret", "set", "A"]).refuses(&["64 KiB"]);
    for line in ["secret set A hunter2", "secret set A=hunter2"] {
        let ran = project.type_in(line).exits(1);
        assert!(ran.stderr.contains("history") && !ran.stderr.contains("hunter2"), "{ran:?}");
    }
    assert_eq!(project.type_in("secret list").stdout, "");
}
