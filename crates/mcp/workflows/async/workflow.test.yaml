defaults:
  workflow: workflow.yaml
  inputs: {episode: 12}
  stubs:
    - {step: notes, returns: {body: Tides and how to read them}}
    - {step: cover, returns: {json: {url: /covers/12.png}}}
tests:
  - name: publishes all three parts
    stubs:
      - {step: render, returns: {json: {url: /audio/12.mp3}}}
      - step: publish
        where: inputs.json.audio == '/audio/12.mp3' && inputs.json.cover == '/covers/12.png'
    expect:
      ran: [render, notes, cover, publish]

  - name: a failed render shows when its result is first needed
    stubs:
      - {step: render, fails: {kind: InvalidInput, message: the recording is empty}}
    expect:
      failed: true
      error_contains: the recording is empty
      ran: [notes, cover]
      skipped: [publish]
