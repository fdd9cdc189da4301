edition: v2026.4
name: failures
description: Fails on purpose under a name of its own, and tolerates only some kinds of failure.
errors:
  OverBudget: {description: The order costs more than the team may spend.}
step_defaults:
  total_timeout: 2m
  retry: {attempts: 3}
inputs:
  prices: {type: list(int), default: [40, 25]}
steps:
  - id: total
    value: ${inputs.prices.sum()}
  - id: refuse
    if: ${steps.total.value > 100}
    fail:
      error: OverBudget
      message: the order comes to ${steps.total.value}, and the budget is 100
  - id: announce
    # A busy chat server is no reason to stop. A wrong URL is.
    continue_on_error: [RateLimited, Timeout, Upstream]
    http:
      url: https://chat.example.com/orders
      method: PUT
      json: {total: "${steps.total.value}"}
outputs:
  announcement:
    value: ${steps.announce.?failure.kind.orValue('sent')}
