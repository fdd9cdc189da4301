edition: v2026.4
name: approval-gate
description: Pays small refunds at once, and holds large ones for a second person from finance. The default amount runs offline without a gate.
inputs:
  order: {type: string, default: A-1042}
  cents: {type: int, default: 1500, must: this > 0}
vars:
  approval_from_cents: 10000
signals:
  refund-decision:
        allow: ${sender.identity.claims.team == 'finance' && sender.identity.principal != run.identity.principal}
steps:
  - id: review
    if: ${inputs.cents >= vars.approval_from_cents}
    wait_for_signal:
      name: refund-decision
      prompt: Refund ${inputs.cents} cents on order ${inputs.order}?
      timeout: 3d
      outputs:
        # Timing out is success, with an empty payload, so silence must read as "no".
        approved: ${payload.?approved.orValue(false)}
  - id: approved
    value: ${!has(steps.review) || steps.review.approved}
  - id: pay
    if: ${steps.approved.value}
    log:
      message: refunding order ${inputs.order}
outputs:
  refunded:
    value: ${steps.approved.value}
