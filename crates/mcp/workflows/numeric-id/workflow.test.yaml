defaults:
  workflow: workflow.yaml
tests:
  - name: an id goes into the URL as its digits
    stubs:
      - {step: open, response: {status_code: 201, body: {id: 4100200}}}
      - {step: assign, where: "inputs.url == 'https://desk.example.com/tickets/4100200/queue'"}
    expect:
      outputs: {ticket: 4100200}
  - name: an id that a double cannot hold keeps every digit
    stubs:
      - {step: open, response: {status_code: 201, body: {id: 8112233445566778899}}}
      - {step: assign, where: "inputs.url == 'https://desk.example.com/tickets/8112233445566778899/queue'"}
    expect:
      outputs: {ticket: 8112233445566778899}
