edition: v2026.4
name: NAME
description: Greets somebody, and says how long the greeting is.
inputs:
  name: {type: string, default: world, min_len: 1}
steps:
  - id: greeting
    value: Hello, ${inputs.name}!
  - id: say
    log:
      message: ${steps.greeting.value}
outputs:
  length:
    value: ${size(steps.greeting.value)}
