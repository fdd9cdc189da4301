//! `flow test` treats a stubbed request and response as the `http` task treats real ones.

use crate::support::{Project, flowfile};

const WORKFLOW: &str = "
inputs:
  label: {type: string, default: f#}
steps:
  - id: add
    http:
      url: https://api.example.com/labels/${inputs.label}
      method: POST
      query: {key: \"${secret('env:KEY')}\", label: '${inputs.label}'}
outputs:
  seen:
    value: ${[steps.add.body, steps.add.headers['content-type']]}
";

const TESTS: &str = "
defaults: {workflow: w.yaml}
tests:
  - name: the url is escaped, and a stub's text is not decoded again
    secrets: &key {'env:KEY': key-of-the-test}
    stubs:
      - step: add
        where: inputs.url.endsWith('/labels/f%23') && inputs.query.key == 'key-of-the-test' && inputs.query.label == 'f#'
        response: {body: café, headers: {Content-Type: text/plain; charset=latin1}}
    expect: {outputs: {seen: [café, text/plain; charset=latin1]}}
  - name: returned headers are found in any case
    secrets: *key
    stubs: [{step: add, returns: {body: ok, headers: {CONTENT-TYPE: text/csv}}}]
    expect: {outputs: {seen: [ok, text/csv]}}
  - name: a 504 is not followed by a second POST
    secrets: *key
    stubs:
      - {step: add, times: 1, response: {status_code: 504}}
      - {step: add, response: {headers: {Content-Type: text/csv}}}
    expect: {failed: true, error_contains: whether it took effect is unknown}
  - name: an hour's Retry-After is waited for
    secrets: *key
    stubs:
      - {step: add, times: 1, response: {status_code: 403, headers: {Retry-After: '3600'}}}
      - {step: add, response: {body: ok, headers: {Content-Type: text/csv}}}
    expect: {outputs: {seen: [ok, text/csv]}}
  - name: a dot segment sends nothing
    inputs: {label: ..}
    expect: {failed: true, error_contains: '`inputs.label` makes a `.` or `..` segment'}
";

#[test]
fn stubs_follow_the_rules_for_urls_retries_and_headers() {
    let project = Project::with(flowfile(WORKFLOW));
    project.write("w.test.yaml", TESTS);
    let ran = project.flow(&["test", "w.test.yaml"]).exits(0);
    assert!(format!("{}{}", ran.stdout, ran.stderr).contains("5 passed"), "{ran:?}");
}
