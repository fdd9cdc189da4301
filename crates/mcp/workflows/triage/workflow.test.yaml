defaults:
  workflow: workflow.yaml
  stubs:
    - {step: seen, returns: {value: 10, version: 1}}
    - step: page
      where: "!inputs.url.contains('&page=2')"
      response:
        headers: {Link: '<https://tracker.example.com/issues?per_page=100&page=2>; rel="next"'}
        body: [{number: 13, title: Cheap watches, body: null}, {number: 12, title: It crashes, body: On start}]
    - step: page
      response:
        headers: {Link: '<https://tracker.example.com/issues?per_page=100&page=3>; rel="next"'}
        body: [{number: 11, title: It hangs, body: At exit}, {number: 10, title: Old, body: Seen before}]
    - {step: ask, where: "inputs.prompt.contains('watches')", returns: {number: 13, kind: spam}}
    - {step: ask, returns: {number: 12, kind: bug}}
    - {step: patch, where: "inputs.url.endsWith('/13')"}
    - {step: remember, where: inputs.value >= 10}
tests:
  - name: spam is closed once a person agrees
    secrets: &token {"user:TRACKER_TOKEN": test-token}
    signals: [{name: close, at: 6h, payload: {approved: true}}]
    stubs: [{step: remember, where: inputs.value == 13}]
    expect:
      outputs: {sorted: {bug: 2, spam: 1}}
      invocations: [{step: page, count: 2}, {step: ask, count: 3}, {step: patch, count: 1}]

  - name: nothing is closed
    secrets: *token
    expect: {ran: [remember], skipped: [close]}
    cases:
      - name: if nobody answers
      - name: if the answer is no
        signals: [{name: close, payload: {approved: false}}]

  - name: a quiet night asks nobody
    secrets: *token
    stubs: [{step: page, response: {body: []}}]
    expect: {skipped: [confirm], outputs: {sorted: {}}}
