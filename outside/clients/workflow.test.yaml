tests:
  - name: an approved proof is printed
    workflow: workflow.yaml
    signals: [{name: verdict, payload: {approved: true}}]
    expect:
      outputs: {printed: 72}
