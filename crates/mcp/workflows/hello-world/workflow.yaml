edition: v2026.4
name: hello-world
description: The smallest useful workflow, with an input, a value, a log line and an output. Runs offline.
inputs:
  name: {type: string, default: world}
steps:
  - id: greeting
    value: Hello, ${inputs.name}!
  - id: say
    log:
      message: ${steps.greeting.value}
outputs:
  greeting:
    value: ${steps.greeting.value}
