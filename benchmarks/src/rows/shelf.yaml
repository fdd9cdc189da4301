  - id: stock_SHELF
    description: Ask the warehouse what is on shelf SHELF
    http:
      url: https://warehouse.example.com/depots/${inputs.depot}/shelves/SHELF
      headers:
        Accept: application/json
      parse_json: true
    timeout: 20s
    retry:
      attempts: 3
      interval: 2s
  - id: low_SHELF
    value: ${steps.stock_SHELF.json.items.filter(item, item.count < inputs.floor)}
  - id: warn_SHELF
    if: ${size(steps.low_SHELF.value) > 0}
    log:
      level: warn
      message: Shelf SHELF of ${inputs.depot} is low on ${string(size(steps.low_SHELF.value))} items
  - id: order_SHELF
    if: ${size(steps.low_SHELF.value) > 5}
    wait_for_signal:
      name: order-SHELF
      prompt: Order more stock for shelf SHELF?
      timeout: 2d
