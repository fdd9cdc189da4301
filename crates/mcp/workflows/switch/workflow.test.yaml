defaults:
  workflow: workflow.yaml
  stubs: [{task: log}]
tests:
  - name: bands
    expect: {others: skipped}
    cases:
      - name: an outage pages
        inputs: {error_rate: 0.2}
        expect: {ran: [band, act, page], outputs: {band: outage, paged: true}}
      - name: degraded service opens a ticket
        inputs: {error_rate: 0.01}
        expect: {ran: [band, act, ticket]}
      - name: healthy service does nothing
        inputs: {error_rate: 0.0}
        expect: {ran: [band, act]}
