edition: v2026.4
name: deploy
description: Deploys each push to main, one at a time for each service, with two approvers, a canary and a rollback.
inputs:
  service: {type: string, required: true}
  commit: {type: string, required: true}
  author: {type: string, default: ""}
labels: {service: "${inputs.service}"}
concurrency: {key: "${inputs.service}", on_conflict: queue}
errors:
  Unhealthy: {description: The canary fails too many requests.}
signals:
  ship:
    allow: ${sender.identity.claims.team == 'platform'}
triggers:
  - webhook: push
    verify: {github: "${secret('user:GITHUB_HOOK')}"}
    when: ${event.body.?ref.orValue('') == 'refs/heads/main' && !event.body.deleted}
    idempotency_key: ${event.body.repository.name}@${event.body.after}
    with:
      service: ${event.body.repository.name}
      commit: ${event.body.after}
      author: ${event.body.pusher.name}
steps:
  - id: approve
    wait_for_signals:
      name: ship
      prompt: Deploy ${inputs.commit} of ${inputs.service}?
      timeout: 1d
      quorum: {approve: 2, exclude: ["${inputs.author}"]}
  - id: canary
    http:
      url: https://deploy.example.com/${inputs.service}/canary
      method: PUT
      json: {commit: "${inputs.commit}"}
    undo:
      http: {url: "https://deploy.example.com/${inputs.service}/canary", method: DELETE}
  - id: soak
    sleep: 10m
  - id: health
    http: {url: "https://deploy.example.com/${inputs.service}/canary", parse_json: true}
  - id: abort
    if: ${steps.health.json.error_rate > 0.01}
    fail: {error: Unhealthy, message: "the error rate is ${steps.health.json.error_rate}"}
  - id: promote
    http:
      url: https://deploy.example.com/${inputs.service}/stable
      method: PUT
      json: {commit: "${inputs.commit}"}
outputs:
  approvers:
    value: ${steps.approve.approvals.map(a, a.sender.identity.subject)}
