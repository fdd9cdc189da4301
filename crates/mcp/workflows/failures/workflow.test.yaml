defaults:
  workflow: workflow.yaml
tests:
  - name: an order within the budget is announced
    stubs: [{step: announce, response: {status_code: 204}}]
    expect:
      outputs: {announcement: sent}
  - name: an order over the budget is refused
    inputs: {prices: [90, 20]}
    expect:
      failed: {step: refuse, error: OverBudget}
      error_contains: comes to 110
  - name: a busy chat server is tolerated
    stubs: [{step: announce, response: {status_code: 429}}]
    expect:
      outputs: {announcement: RateLimited}
  - name: a wrong URL is not
    stubs: [{step: announce, response: {status_code: 404}}]
    expect:
      failed: {step: announce, error: InvalidInput}
