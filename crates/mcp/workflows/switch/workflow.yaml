edition: v2026.4
name: switch
description: Sorts an alert into a band and takes one action for it. Validation proves that every band has a case. Runs offline.
inputs:
  error_rate: {type: double, default: 0.03, must: this >= 0.0 && this <= 1.0}
steps:
  - id: band
    value: "${inputs.error_rate >= 0.2 ? 'outage' : inputs.error_rate >= 0.01 ? 'degraded' : 'healthy'}"
  - id: act
    switch:
      value: ${steps.band.value}
      cases:
        - case: outage
          steps:
            - id: page
              log: {message: paging the on-call engineer, level: error}
        - case: degraded
          steps:
            - id: ticket
              log: {message: opening a ticket, level: warn}
        - case: healthy
          steps: []
outputs:
  band:
    value: ${steps.act.case}
  paged:
    value: ${has(steps.page)}
