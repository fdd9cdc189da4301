edition: v2026.4
name: word-count
description: Ranks the words of a text with CEL's string, list and map functions. Runs offline.
inputs:
  text:
    type: string
    default: The tide comes in, the tide goes out, and the harbour waits for the tide.
    max_len: 1000
  top: {type: int, default: 2, must: this > 0}
steps:
  - id: words
    value: ${regex.extractAll(inputs.text.lowerAscii(), '[a-z]+')}
  - id: counts
    vars:
      words: ${steps.words.value}
    # The block scalar keeps YAML from reading the `: ` of the map literal.
    value: >-
      ${words.distinct().map(w, {'word': w, 'count': size(words.filter(x, x == w))})}
  - id: ranked
    value: ${steps.counts.value.sortBy(c, -c.count)}
  - id: empty
    if: ${size(steps.words.value) == 0}
    log: {message: the text has no words, level: warn}
outputs:
  total:
    value: ${size(steps.words.value)}
  top:
    value: ${steps.ranked.value.slice(0, math.least(inputs.top, size(steps.ranked.value)))}
