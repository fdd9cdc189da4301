edition: v2026.4
name: line-price
description: The price of one order line, a tenth off from a dozen up.
inputs:
  cents: {type: int, required: true}
  quantity: {type: int, required: true, must: this > 0}
steps:
  - id: percent
    value: "${inputs.quantity >= 12 ? 90 : 100}"
outputs:
  cents:
    value: ${inputs.cents * inputs.quantity * steps.percent.value / 100}
