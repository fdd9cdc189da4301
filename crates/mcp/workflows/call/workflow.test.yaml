defaults:
  workflow: workflow.yaml
tests:
  - name: the discount starts at a dozen
    inputs:
      lines: [{cents: 100, quantity: 11}, {cents: 100, quantity: 12}]
    expect:
      outputs: {cents: [1100, 1080]}

  - name: the callee checks its own inputs
    inputs:
      lines: [{cents: 100, quantity: 0}]
    expect: {failed: true, error_contains: must satisfy}
