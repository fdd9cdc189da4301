defaults:
  workflow: workflow.yaml
  inputs: {date: "2027-05-14"}
  # A case's own stubs are tried before these.
  stubs:
    - {step: hall, response: {body: {id: h-3, cents: 90000}}}
    - {step: caterer, response: {body: {id: c-8, cents: 64000}}}
    # Only a `task` stub answers an `undo`.
    - {task: http, where: inputs.method == 'DELETE'}
tests:
  - name: with retry_on_unknown_outcome, a POST that is answered with a 5xx is sent again
    secrets: &token {"env:PAY_TOKEN": test-token}
    stubs:
      - {step: charge, times: 2, response: {status_code: 502}}
      - step: charge
        where: inputs.json.cents == 154000 && inputs.bearer == 'test-token'
        response: {status_code: 201}
    expect:
      outputs: {booking: h-3}

  - name: a declined charge undoes both bookings, the later one first
    secrets: *token
    stubs:
      - {step: charge, response: {status_code: 402}}
    expect:
      failed: true
      error_contains: undid "caterer", undid "hall"
      compensated: [hall, caterer]

  - name: a step that failed registers no undo
    stubs:
      - {step: caterer, response: {status_code: 500}}
    expect:
      failed: true
      compensated: [hall]
      skipped: [charge]
      check:
        - that: "!run.error.contains('undid \"caterer\"')"
          because: even if the caterer took the order before it failed, nothing cancels it
