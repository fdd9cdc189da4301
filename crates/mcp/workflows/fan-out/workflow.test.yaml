defaults:
  workflow: workflow.yaml
tests:
  - name: one site being down does not fail the run
    stubs:
      # A stub sees the step's scope, and so the loop's `url`.
      - step: probe
        where: url.endsWith('.org/')
        response: {status_code: 503}
      - step: probe
        response: {status_code: 200}
    expect:
      outputs: {down: ["https://example.org/"]}
      check:
        - steps.checks.results[0].probe.status == 200
