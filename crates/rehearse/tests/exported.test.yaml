# Exported from a run of `main`: the-id, run id first.
# It needs the Flowfile, with any that it calls, at w.yaml. This prints the one that ran:
#   flow get the-id --source
#
# Placeholders stand for sensitive values in: `secrets`.
tests:
  - name: "fails at sub(sub)/pay"
    workflow: w.yaml
    trigger: {kind: manual}
    starter: {subject: local-user, issuer: "flowstate:local"}
    inputs: {ids: [a, b]}
    secrets:
      "env:KEY": not-the-secret # placeholder
    stubs:
      - {step: get, where: 'inputs.key == "a"', returns: {"n": 1.0}}
      - step: get
        where: 'inputs.key == "b"'
        times: 1
        fails: {kind: Upstream, message: busy}
      - {step: get, where: 'inputs.key == "b"', returns: {"n": 2}}
      - {task: http, fails: {kind: InvalidInput, message: refused}}
      - {task: work}
    signals:
      - name: go
        at: "1h30m"
        payload: {ok: true}
        sender: {subject: approver, issuer: "flowstate:local"}
    expect:
      failed: true
      error_contains: 'step "sub": workflow "sub": step "pay": task "http": refused; compensation ran in reverse order: undid "get", undid "get"'
      ran: [ask, each, sub]
      compensated: [get]
