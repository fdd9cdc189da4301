defaults:
  workflow: workflow.yaml
  inputs: {cents: 25000}
  stubs: [{task: log}]
  sender: &finance {issuer: "https://id.example.com", subject: controller, claims: {team: finance}}
tests:
  - name: a small refund needs nobody
    inputs: {cents: 900}
    expect: {ran: [approved, pay], skipped: [review]}

  - name: finance approves on the second day
    signals: [{name: refund-decision, at: 30h, payload: {approved: true}}]
    expect:
      outputs: {refunded: true}

  - name: nothing is paid
    expect:
      skipped: [pay]
      outputs: {refunded: false}
    cases:
      - name: after three days of silence
      - name: when finance declines
        signals: [{name: refund-decision, payload: {approved: false}}]
      # The policy drops these two signals, with a warning, and the gate times out.
      - name: on the word of another team
        signals:
          - name: refund-decision
            payload: {approved: true}
            sender: {issuer: "https://id.example.com", subject: agent, claims: {team: support}}
      - name: on the word of whoever asked
        starter: *finance
        signals: [{name: refund-decision, payload: {approved: true}}]
