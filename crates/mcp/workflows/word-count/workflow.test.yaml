defaults:
  workflow: workflow.yaml
tests:
  - name: ranks words whatever their case
    inputs: {text: "Ebb, flow, ebb.", top: 1}
    expect:
      skipped: [empty]
      outputs: {total: 3, top: [{word: ebb, count: 2}]}

  - name: warns about a text with no words
    inputs: {text: "1, 2, 3"}
    stubs: [{task: log, where: inputs.level == 'warn'}]
    expect:
      ran: [empty]
      outputs: {total: 0, top: []}
