edition: v2026.4
name: publish
description: Drafts a page, waits for a review, and publishes it. If it cannot be listed in the index, it is withdrawn.
inputs:
  page: {type: string, required: true, must: "this.matches('^[a-z0-9-]+$')"}
  text: {type: string, required: true}
steps:
  - id: folder
    files.create_directory: {path: drafts}
  - id: draft
    files.write_file:
      path: drafts/${inputs.page}.md
      content: ${inputs.text}
  - id: review
    wait_for_signal:
      name: decision
      prompt: Publish drafts/${inputs.page}.md?
      timeout: 7d
  - id: approved
    value: ${steps.review.payload.?approved.orValue(false)}
  - id: publish
    if: ${steps.approved.value}
    files.move_file:
      source: drafts/${inputs.page}.md
      destination: ${inputs.page}.md
    undo:
      files.move_file:
        source: ${inputs.page}.md
        destination: drafts/${inputs.page}.md
  - id: list
    if: ${steps.approved.value}
    files.edit_file:
      path: index.md
      edits:
        - oldText: <!-- pages -->
          newText: "<!-- pages -->\n- ${inputs.page}.md"
outputs:
  published:
    value: ${steps.approved.value}
