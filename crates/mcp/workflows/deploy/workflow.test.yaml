defaults:
  workflow: workflow.yaml
  inputs: {service: shop, commit: 4f1c9e2, author: dev-1}
  stubs:
    - {step: health, response: {body: {error_rate: 0.002}}}
    - {task: http, response: {}}
tests:
  - name: a push to main is promoted
    trigger: {webhook: push, payload: main.json}
    signals:
      - &first {name: ship, payload: {approved: true}, sender: {issuer: id, subject: dev-2, claims: {team: platform}}}
      - &second {name: ship, at: 2h, payload: {approved: true}, sender: {issuer: id, subject: dev-3, claims: {team: platform}}}
    expect:
      idempotency_key: shop@4f1c9e2
      outputs: {approvers: [dev-2, dev-3]}
      invocations: [{order: [canary, health, promote]}]

  - name: a push to another branch starts nothing
    trigger: {webhook: push, payload: branch.json}
    expect: {refused: true}

  - name: a bad canary is rolled back
    signals: [*first, *second]
    stubs: [{step: health, response: {body: {error_rate: 0.2}}}]
    expect:
      failed: {step: abort, error: Unhealthy}
      compensated: [canary]
      invocations: [{step: promote, never: true}]

  - name: nothing is deployed
    expect:
      failed: {step: approve}
      invocations: [{task: http, never: true}]
    cases:
      - name: when one person approves twice
        signals: [*first, *first]
      - name: when the author is one of the two
        signals: [*first, {name: ship, payload: {approved: true}, sender: {issuer: id, subject: dev-1, claims: {team: platform}}}]
      - name: after a veto
        signals: [*first, {name: ship, payload: {approved: false}, sender: {issuer: id, subject: dev-4, claims: {team: platform}}}, *second]
