edition: v2026.4
name: fan-out
description: Checks many URLs, four at a time, and reports those that are down without failing the run.
inputs:
  urls:
    type: list
    default: ["https://example.com/", "https://example.org/"]
    max_items: 200
steps:
  - id: checks
    for_each:
      items: ${inputs.urls}
      as: url
      max_parallel: 4
      steps:
        - id: probe
          continue_on_error: true
          timeout: 10s
          retry: {attempts: 2}
          http:
            url: ${url}
            # Keeping only the status leaves the bodies out of the run's state.
            outputs:
              status: ${response.status_code}
outputs:
  down:
    # A tolerated failure records `error`, and `item` beside it.
    value: ${steps.checks.results.filter(r, has(r.probe.error)).map(r, r.probe.item)}
