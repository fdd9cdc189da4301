defaults:
  workflow: workflow.yaml
  stubs: [{task: log}]
tests:
  - name: the schedule starts it
    trigger: {kind: schedule}
    expect:
      outputs: {started_by: schedule}

  - name: a delivery names the section
    trigger: {webhook: page-edited, payload: delivery.json}
    # With the key bound, the delivery's signature is really verified.
    secrets: {"env:WIKI_WEBHOOK_KEY": test-key}
    expect:
      idempotency_key: r-5120
      inputs: {section: handbook}
      outputs: {started_by: webhook}

  - name: a delivery signed with another key starts nothing
    trigger: {webhook: page-edited, payload: delivery.json}
    secrets: {"env:WIKI_WEBHOOK_KEY": another-key}
    expect: {refused: true}
