edition: v2026.4
name: async
description: Starts a slow render in the background, fetches two things in parallel meanwhile, and publishes when all three are in.
inputs:
  episode: {type: int, required: true, example: 12}
steps:
  - id: render
    async: true
    timeout: 10m
    http:
      url: https://render.example.com/episodes/${inputs.episode}
      method: PUT
      parse_json: true
  - id: extras
    parallel:
      - steps:
          - id: notes
            http:
              url: https://cms.example.com/notes/${inputs.episode}
      - steps:
          - id: cover
            http:
              url: https://cms.example.com/covers/${inputs.episode}
              parse_json: true
  # The first mention of `steps.render` waits for it.
  - id: publish
    http:
      url: https://feed.example.com/episodes/${inputs.episode}
      method: PUT
      json:
        audio: ${steps.render.json.url}
        notes: ${steps.notes.body}
        cover: ${steps.cover.json.url}
