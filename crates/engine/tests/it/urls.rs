//! A value in a `url` stays a value.

use flowstate_engine::{ErrorKind, Input, Status, TaskRequest};
use serde_json::json;

use crate::harness::Sim;

fn url_of(request: &TaskRequest) -> String {
    let Input::Value(url) = &request.inputs["url"] else { panic!("`url` is not a value") };
    url.as_str().unwrap().to_owned()
}

/// The URL that `written` gives, where `v` is `value`; or the run's message.
fn url(written: &str, value: &str) -> Result<String, String> {
    let body = format!(
        "inputs: {{v: {{type: string, required: true}}}}\n\
         steps: [{{id: a, vars: {{v: '${{inputs.v}}', n: 7, base: 'https://h.test'}}, http: {{url: {written:?}}}}}]"
    );
    let sim = Sim::start_with(&body, &[], json!({"v": value}));
    if sim.run.status() == Status::Running {
        return Ok(url_of(&sim.in_flight[0]));
    }
    assert_eq!(sim.run.verdict().unwrap().kind, Some(ErrorKind::InvalidInput), "{}", sim.message());
    Err(sim.message().to_owned())
}

#[test]
fn a_value_is_escaped_for_its_place() {
    let cases = [
        ("https://h.test/l/${v}", "f#", "https://h.test/l/f%23"),
        ("https://h.test/${v}", "a?b=1", "https://h.test/a%3Fb=1"),
        ("https://h.test/l/${v}/x", "a b\\c\t\n\u{a0}é", "https://h.test/l/a%20b%5Cc%09%0A%C2%A0é/x"),
        ("https://h.test/l/${v}", "100% %zz %4", "https://h.test/l/100%25%20%25zz%20%254"),
        ("https://h.test/l/${v}", ".\t.", "https://h.test/l/.%09."),
        ("https://h.test/?q=${v}&n=1", "a&b=c#d+e f", "https://h.test/?q=a%26b=c%23d%2Be%20f&n=1"),
        ("https://h.test/?${v}=1", "a=b&c", "https://h.test/?a%3Db%26c=1"),
        ("https://h.test/?${v}", "a=1&b=2#", "https://h.test/?a=1&b=2%23"),
        ("https://me:${v}@h.test/", "/p@ss#", "https://me:%2Fp%40ss%23@h.test/"),
        ("${base}/l/${v}", "f#", "https://h.test/l/f%23"),
        ("${base}${v}/x", "/a?b", "https://h.test/a%3Fb/x"),
        ("${base + '/l/' + v}", "f#", "https://h.test/l/f%23"),
        ("${base + ('/l/' + (v + '?q=' + v))}", "&?", "https://h.test/l/&%3F?q=%26?"),
        ("${n > 1 ? base + '/l/' + v : base}", "f#", "https://h.test/l/f%23"),
        ("${base}/l${v == '' ? '' : '?q=' + v}", "a&b", "https://h.test/l?q=a%26b"),
        ("${base}/l/${n > 1 ? v : 'x'}", "a?", "https://h.test/l/a%3F"),
        ("${base}/l/${n > 1 ? 'f#' : 'f'}/${'a?'}", "", "https://h.test/l/f%23/a%3F"),
        ("${base}/l/${n + 1}/${n > 1 ? n : 0}?q=${'is:open ' + v}", "&", "https://h.test/l/8/7?q=is:open%20%26"),
        ("${base}/l/${[v].map(x, x + '#').join('/')}", "a", "https://h.test/l/a%23"),
    ];
    for (written, value, expected) in cases {
        assert_eq!(url(written, value).as_deref(), Ok(expected), "{written}");
    }
}

#[test]
fn what_is_meant_as_structure_stays_as_it_is() {
    let cases = [
        ("${v}", "https://h.test/a/../b?x=1&y#z"),
        ("${v}/x", "https://h.test/v1/.."),
        ("${v}&page=2", "https://h.test/?a=1&b=2"),
        ("${v}://h.test/", "http"),
        ("https://h.test${v}", "/a/../b?x=1&y=2"),
        ("https://h.test:8443${v}?x=1", "/a/b"),
        ("https://h.test${v}/x", ""),
        ("https://h.test${v}/x", ":8443"),
        ("https://h.test/files/${v}", "docs/a%20b%2Fc/..d/.env"),
        ("https://h.test/../files/${v}/../x", "a"),
        ("https://h.test/files${v}", ""),
        ("https://h.test/?q=${v}", ""),
        ("https://h.test/?q=${v}", "a%26b/../?"),
        ("https://${v}/x", "localhost:8080"),
        ("https://${v}:8080/x", "[::1]"),
        ("https://[${v}]/x", "::1"),
        ("https://${v}.h.test/x", "eu.shop"),
        ("https://${v}h.test/x", ""),
        ("https://h.test:${v}/x", "8443"),
    ];
    for (written, value) in cases {
        assert_eq!(url(written, value), Ok(written.replace("${v}", value)), "{written}");
    }
}

#[test]
fn a_value_that_escaping_cannot_make_safe_fails_the_step() {
    let cases: [(&str, &[&str], &str); 13] = [
        (
            "https://h.test/u/${v}",
            &["..", ".", "a/../b", "../a", "%2e%2E", ".%2e/x", "..%2Fx", "..\\x", "..;x"],
            "`..`",
        ),
        ("https://h.test/u/.${v}?x", &[".", "", "/a"], "`..`"),
        ("${base + '/u/' + v + v}", &["."], "`..`"),
        ("${base}${v}/x", &["/a/.."], "`..`"),
        ("https://h.test/u/${v}", &[""], "`v` is empty"),
        ("https://h.test/u/${v}${v}/posts", &[""], "`v` is empty"),
        ("https://${v}/u.test", &[""], "`v` is empty"),
        ("https://h.test:${v}/", &[""], "`v` is empty"),
        (
            "https://${v}.h.test/",
            &["e.test/", "e.test#", "e.test?", "e.test\\", "e.test:1", "a@", "a\tb"],
            "end the host",
        ),
        ("https://api${v}.h.test/", &["/"], "end the host"),
        ("https://${v}/x", &["e.test/a", "/e.test", "me@e.test"], "end the host"),
        ("http${v}://h.test/", &["://e.test/"], "end the host"),
        ("${base + v}", &[".e.test", "ing"], "`v` follows the host"),
    ];
    for (written, values, words) in cases {
        for value in values {
            let message = url(written, value).expect_err(&format!("{written} with {value:?}"));
            assert!(message.contains(words) && message.contains("input \"url\""), "{written} {value:?}: {message}");
        }
    }
    assert!(url("${base}${v}", "@e.test").unwrap_err().contains("end the host"));
    assert!(url("${base}/${v}", &"x".repeat(70_000)).unwrap_err().contains("over the limit of 65536 bytes"));
    assert!(url("${base}/${[v].map(x, x)[0]}", "").unwrap_err().contains("`[v].map(x, x)[0]` is empty"));
}

#[test]
fn an_undo_follows_the_same_rule() {
    let mut sim = Sim::start(
        "steps:\n\
         - {id: a, work: {}, undo: {http: {url: 'https://h.test/l/${steps.a.name}', method: DELETE}}}\n\
         - {id: b, work: {}}",
    );
    sim.succeed("a", json!({"name": "f#"}));
    sim.fail("b", ErrorKind::InvalidInput);
    assert_eq!(url_of(&sim.in_flight[0]), "https://h.test/l/f%23");
}

#[test]
fn an_operand_of_the_wrong_type_is_still_an_error_of_the_expression() {
    let sim = Sim::start("vars: {n: 7}\nsteps: [{id: a, http: {url: \"${'https://h.test/' + dyn(vars.n)}\"}}]");
    assert_eq!(sim.run.verdict().unwrap().kind, Some(ErrorKind::Expression));
    assert!(sim.message().contains("no such overload"), "{}", sim.message());
}

#[test]
fn format_and_join_keep_a_value_a_value() {
    for written in ["${'%s/u/%s'.format([base, v])}", "${[base, 'u', v].join('/')}", "${base}/${'u/%s'.format([v])}"] {
        assert_eq!(url(written, "a?b#").as_deref(), Ok("https://h.test/u/a%3Fb%23"), "{written}");
        for value in ["..", "../admin", "", "/"] {
            assert!(url(written, value).unwrap_err().contains("another resource"), "{written} {value}");
        }
    }
    let mixed = url("${'%s/%d/%.1f?q=%s&r=1%%25'.format([base, n, 0.25 + 1, v])}", "a&b");
    assert_eq!(mixed.as_deref(), Ok("https://h.test/7/1.2?q=a%26b&r=1%25"));
}
