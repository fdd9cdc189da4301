edition: v2026.4
name: call
description: Prices each line of an order by calling line-price.yaml, which must be sent with it. Runs offline.
inputs:
  lines:
    type: list
    default:
      - {cents: 250, quantity: 4}
      - {cents: 80, quantity: 20}
steps:
  - id: lines
    for_each:
      items: ${inputs.lines}
      as: line
      steps:
        - id: price
          call: line-price.yaml
          with:
            cents: ${line.cents}
            quantity: ${line.quantity}
outputs:
  cents:
    value: ${steps.lines.results.map(r, r.price.cents)}
