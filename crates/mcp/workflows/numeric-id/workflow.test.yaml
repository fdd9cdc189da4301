defaults:
  workflow: workflow.yaml
tests:
  - name: a JSON number is a double, so an id needs int() before it goes into text
    stubs:
      - {step: open, response: {status_code: 201, body: {id: 4100200}}}
      - {step: assign, where: "inputs.url == 'https://desk.example.com/tickets/4100200/queue'"}
    expect:
      outputs: {ticket: 4100200}
      check:
        - that: string(steps.open.json.id) == '4.1002e+06'
          because: that is what the URL would have held without int()
