defaults:
  workflow: workflow.yaml
tests:
  - name: greets by name
    inputs: {name: harbour}
    # No task really runs, not even `log`. In `where`, `inputs` are the task's.
    stubs:
      - task: log
        where: inputs.message == 'Hello, harbour!'
    expect:
      outputs: {greeting: "Hello, harbour!"}
