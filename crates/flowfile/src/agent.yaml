# What an `agent` step calls. Each turn of the model and each call of a tool is a step of its own, so that it is
# recorded, shown, debugged and resumed as any other.
edition: v2026.4
name: agent
errors:
  TooManyTurns: {}
  TooManyTokens: {}
functions:
  covers:
    params: {patterns: list(string), name: string}
    returns: bool
    body: "${patterns.exists(p, p.endsWith('*') ? name.startsWith(p.substring(0, size(p) - 1)) : name == p)}"
  shortened:
    params: {text: string}
    returns: string
    body: "${size(text) <= 100000 ? text : text.substring(0, 100000) + '\\n[cut: it has ' + string(size(text)) + ' characters]'}"
inputs:
  model: {type: string, required: true}
  prompt: {type: string, required: true}
  system: {type: string, default: ""}
  tools: {type: list(string), required: true}
  approve: {type: enum, values: [writes, all, none], default: writes}
  # Given in place of `approve`, if that is a list.
  approve_tools: {type: list(string)}
  max_turns: {type: int, default: 20, must: this >= 1 && this <= 1000}
  max_tokens: {type: int, default: 200000, must: this >= 1}
  schema: {type: "map(string, dyn)", default: {}}
  record: {type: bytes, default: ""}
steps:
  - id: turn
    loop:
      as: chat
      init:
        messages: ${dyn([{'role':'user', 'content':inputs.prompt}])}
        turns: 1
        input_tokens: 0
        output_tokens: 0
      steps:
        - id: model
          llm:
            model: ${inputs.model}
            system: ${inputs.system}
            messages: ${chat.messages}
            tools: ${inputs.tools}
            schema: ${inputs.schema}
            record: ${inputs.record}
        - id: usage
          value:
            input_tokens: ${chat.input_tokens + steps.model.usage.input_tokens}
            output_tokens: ${chat.output_tokens + steps.model.usage.output_tokens}
        - id: max_turns
          if: size(steps.model.tool_calls) > 0 && chat.turns >= inputs.max_turns
          fail:
            error: TooManyTurns
            message: the model has no answer after ${chat.turns} turns; raise `max_turns`, or give it a smaller job
        - id: max_tokens
          if: >-
            size(steps.model.tool_calls) > 0
            && steps.usage.value.input_tokens + steps.usage.value.output_tokens >= inputs.max_tokens
          fail:
            error: TooManyTokens
            message: the model has no answer after ${inputs.max_tokens} tokens; raise `max_tokens`, or give it a smaller job
        - id: call
          for_each:
            items: ${steps.model.tool_calls}
            steps:
              - id: question
                value: >-
                  !(has(inputs.approve_tools) ? covers(inputs.approve_tools, item.name)
                  : inputs.approve == 'all' || inputs.approve == 'writes' && !item.read_only) ? ''
                  : 'Let the agent call ' + item.name + ' with these arguments? ' + json.encode(item.arguments)
              - id: fault
                value: >-
                  item.error != '' ? item.error
                  : !covers(inputs.tools, item.name) ? 'There is no such tool.'
                  : size(bytes(steps.question.value)) > 16000
                  ? 'The call was not made: a person must approve it, and can be shown only 16000 bytes. Make smaller calls.'
                  : ''
              - id: approve
                if: steps.fault.value == '' && steps.question.value != ''
                # The gate does not open if its question holds a sensitive value, which would be shown as a marker.
                continue_on_error: [InvalidInput]
                wait_for_signal:
                  name: approve_tool
                  prompt: ${steps.question.value}
                  outputs:
                    approved: ${payload.?approved.orValue(false)}
                    comment: ${payload.?comment.orValue('')}
              - id: tool
                if: steps.fault.value == '' && (steps.question.value == '' || steps.approve.?approved.orValue(false))
                # After any other failure the run stops: the call may have had its effect, or the server is down.
                continue_on_error: [InvalidInput, LimitExceeded]
                tool:
                  name: ${item.name}
                  arguments: ${item.arguments}
                  outputs:
                    text: "${shortened(response.text == '' && response.json != null ? json.encode(response.json) : response.text)}"
              - id: reply
                value:
                  role: tool
                  tool_call_id: ${item.id}
                  is_error: ${!has(steps.tool) || has(steps.tool.failure)}
                  content: >-
                    ${steps.fault.value != '' ? steps.fault.value
                    : has(steps.approve) && has(steps.approve.failure) ? steps.approve.failure.message
                    : !has(steps.tool) ? ('A person rejected this call. %s'.format([steps.approve.comment])).trim()
                    : has(steps.tool.failure) ? steps.tool.failure.message
                    : steps.tool.?text.orValue('')}
      until: size(steps.model.tool_calls) == 0
      update:
        messages: >-
          ${chat.messages
          + [{'role':'assistant', 'content':steps.model.text, 'tool_calls':steps.model.tool_calls, 'native':steps.model.native}]
          + steps.call.results.map(call, call.reply.value)}
        turns: ${chat.turns + 1}
        input_tokens: ${steps.usage.value.input_tokens}
        output_tokens: ${steps.usage.value.output_tokens}
outputs:
  text: {value: "${steps.turn.results.last().value().model.text}"}
  json: {value: "${steps.turn.results.last().value().model.json}"}
  turns: {value: "${steps.turn.state.turns}"}
  usage: {value: "${steps.turn.results.last().value().usage.value}"}
