edition: v2026.4
name: polling
description: Polls an export until it is ready, waiting twice as long each round, up to a minute.
inputs:
  export: {type: string, required: true, example: e81, must: "this.matches('^[a-z0-9]+$')"}
steps:
  - id: poll
    loop:
      as: pause
      init: 1
      max_iterations: 30
      steps:
        - id: check
          http:
            url: https://reports.example.com/exports/${inputs.export}
            parse_json: true
            outputs:
              ready: ${response.json.state == 'ready'}
              link: ${response.json.?link.orValue('')}
        - id: rest
          if: ${!steps.check.ready}
          sleep: ${seconds(pause)}
      until: ${steps.check.ready}
      update: ${math.least(pause * 2, 60)}
outputs:
  link:
    value: ${steps.poll.results.last().value().check.link}
