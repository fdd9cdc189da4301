// Flowfiles that bring the card into each of its states.

export const QUESTION = "Refund $250.00 to the customer on order A-1042?";

/** One gate, whose answer decides the outputs. `after` is more steps. */
export function refund({ prompt = QUESTION, timeout = "3d", policy = "", after = "" } = {}) {
  return `edition: v2026.3
name: refund
${policy && `signals: {decision: ${policy}}`}
steps:
  - id: review
    wait_for_signal: {name: decision, prompt: ${JSON.stringify(prompt)}, timeout: ${timeout}}
  ${after}
outputs:
  refunded:
    value: \${steps.review.payload.?approved.orValue(false)}
  note:
    value: \${steps.review.payload.?comment.orValue('none')}
`;
}

export const FINANCE_ONLY = "{allow: [{claims: {team: finance}}]}";

/** Three gates at once, of which the last asks nothing. */
export const RELEASE = `edition: v2026.3
name: release
steps:
  - id: checks
    parallel:
      - steps:
          - id: security
            wait_for_signal: {name: sign-off, prompt: "Is release 4.2 safe to ship?", timeout: 4h}
      - steps:
          - id: legal
            wait_for_signal: {name: sign-off, prompt: "Are the new licences acceptable?"}
      - steps:
          - id: build
            wait_for_signal: build-finished
`;

/** Gates for `count` items, `atOnce` at a time, all on one signal. */
export function batch(count, atOnce) {
  return `edition: v2026.3
name: batch
steps:
  - id: each
    for_each:
      items: \${lists.range(${count})}
      max_parallel: ${atOnce}
      steps:
        - id: ask
          wait_for_signal: {name: decision, prompt: "Ship parcel \${item}?"}
`;
}
