edition: v2026.4
name: triage
description: Each night, has a model sort the new issues of a tracker, and asks before it closes the spam.
triggers: [{schedule: {cron: "0 2 * * *"}}]
concurrency: {key: all, on_conflict: latest}
types:
  Verdict:
    fields:
      kind: {type: enum, values: [bug, feature, question, spam], required: true}
steps:
  - id: seen
    state: {get: last_issue, default: 0}
  - id: pages # Newest first, up to the first page with an issue that was seen before.
    loop:
      as: url
      init: https://tracker.example.com/issues?per_page=100
      steps:
        - id: page
          http:
            url: ${url}
            bearer: ${secret('user:TRACKER_TOKEN')}
            parse_json: true
            outputs:
              new: >-
                ${response.json.filter(i, i.number > steps.seen.value)
                .map(i, {'number': i.number, 'text': '%s\n%s'.format([i.title, i.body == null ? '' : i.body])})}
              next: ${regex.extract(response.headers.?link.orValue([]).join(','), '<([^>]+)>; *rel="next"').orValue('')}
              reached_seen: ${response.json.exists(i, i.number <= steps.seen.value)}
      until: steps.page.next == '' || steps.page.reached_seen
      update: ${steps.page.next}
  - id: sort # The model's own rate, such as 5 requests a second, paces these.
    for_each:
      items: ${steps.pages.results.map(r, r.page.new).flatten()}
      max_parallel: 8
      steps:
        - id: ask
          llm:
            model: fast
            prompt: "Sort this issue: ${item.text}"
            schema: Verdict
            outputs: {number: "${item.number}", kind: "${response.json.kind}"}
  - id: spam
    value: ${steps.sort.results.filter(r, r.ask.kind == 'spam').map(r, r.ask.number).distinct()}
  - id: confirm
    if: ${size(steps.spam.value) > 0}
    wait_for_signal: {name: close, prompt: "Close ${size(steps.spam.value)} as spam? ${json.encode(steps.spam.value)}", timeout: 20h}
  - id: close
    if: ${steps.?confirm.payload.approved.orValue(false)}
    for_each:
      items: ${steps.spam.value}
      steps:
        - id: patch
          http: {url: "https://tracker.example.com/issues/${item}", method: PATCH, json: {state: closed},
            bearer: "${secret('user:TRACKER_TOKEN')}", outputs: {status: "${response.status_code}"}}
  - id: remember
    state: {set: last_issue, value: "${math.greatest([steps.seen.value] + steps.sort.results.map(r, r.ask.number))}"}
outputs:
  sorted: {value: "${steps.sort.results.groupBy(r, r.ask.kind).transformMap(kind, all, size(all))}"}
