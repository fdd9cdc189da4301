edition: v2026.4
name: saga
description: Books a hall and a caterer, then charges for both. If a step fails, the earlier bookings are undone in reverse order.
inputs:
  date: {type: string, required: true, example: "2027-05-14"}
  guests: {type: int, default: 40}
steps:
  - id: hall
    http:
      url: https://halls.example.com/bookings
      method: POST
      json:
        date: ${inputs.date}
      parse_json: true
    undo:
      http:
        url: https://halls.example.com/bookings/${steps.hall.json.id}
        method: DELETE
  - id: caterer
    http:
      url: https://catering.example.com/orders
      method: POST
      json:
        date: ${inputs.date}
        plates: ${inputs.guests}
      parse_json: true
    undo:
      http:
        url: https://catering.example.com/orders/${steps.caterer.json.id}
        method: DELETE
  - id: charge
    http:
      url: https://pay.example.com/charges
      method: POST
      bearer: ${secret('env:PAY_TOKEN')}
      headers:
        Idempotency-Key: ${run.workflow_id}
      json:
        cents: ${steps.hall.json.cents + steps.caterer.json.cents}
      # Safe, because the key makes a repeated charge a no-op.
      retry_on_unknown_outcome: true
    retry: {attempts: 3}
outputs:
  booking:
    value: ${steps.hall.json.id}
