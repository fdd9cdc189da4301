edition: v2026.4
name: numeric-id
description: Opens a ticket, and uses the number that the API gave it in the next request's URL.
inputs:
  subject: {type: string, default: The lift is stuck}
steps:
  - id: open
    http:
      url: https://desk.example.com/tickets
      method: POST
      json:
        subject: ${inputs.subject}
      parse_json: true
  - id: assign
    http:
      url: https://desk.example.com/tickets/${steps.open.json.id}/queue
      method: PUT
      body: facilities
outputs:
  ticket:
    value: ${steps.open.json.id}
