defaults:
  workflow: workflow.yaml
  inputs: {export: e81}
tests:
  - name: polls until the export is ready
    # `response` goes through the step's `parse_json` and `outputs`; `returns` would replace them.
    stubs:
      - {step: check, times: 3, response: {body: {state: queued}}}
      - {step: check, response: {body: {state: ready, link: /files/e81.csv}}}
    expect:
      outputs: {link: /files/e81.csv}
      check:
        - size(steps.poll.results) == 4

  - name: gives up after thirty rounds
    stubs:
      - {step: check, response: {body: {state: queued}}}
    expect:
      failed: true
      error_contains: ran its full budget of 30 iterations
