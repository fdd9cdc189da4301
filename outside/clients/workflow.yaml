edition: v2026.3
name: print-run
description: Prints a booklet once somebody has approved the proof.
inputs:
  copies: {type: int, default: 3}
steps:
  - id: pages
    value: ${inputs.copies * 24}
  - id: proof
    wait_for_signal:
      name: verdict
      prompt: Print ${steps.pages.value} pages?
      timeout: 1d
outputs:
  printed:
    value: "${steps.proof.payload.?approved.orValue(false) ? steps.pages.value : 0}"
