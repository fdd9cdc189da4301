defaults:
  workflow: workflow.yaml
tests:
  - name: greets by name
    inputs: {name: team}
    # A test runs no real task, so each one needs a stub. In `where`, `inputs` are the task's.
    stubs:
      - task: log
        where: inputs.message == 'Hello, team!'
    expect:
      ran: [greeting, say]
      outputs: {length: 12}

  - name: refuses an empty name
    inputs: {name: ""}
    expect:
      failed: true
      error_contains: input "name"
