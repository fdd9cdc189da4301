edition: v2026.4
name: triggers
description: Declares a nightly schedule and a signed webhook, and reads which one started the run. Runs offline, as a manual start.
inputs:
  section: {type: string, default: all}
triggers:
  - schedule:
      cron: "10 3 * * *"
      time_zone: America/Toronto
      overlap: buffer_one
  - webhook: page-edited
    verify:
      hmac_sha256: ${secret('env:WIKI_WEBHOOK_KEY')}
    idempotency_key: ${event.body.revision}
    with:
      section: ${event.body.section}
steps:
  - id: reindex
    log:
      message: reindexing ${inputs.section}
      fields:
        started_by: ${trigger.kind}
outputs:
  started_by:
    value: ${trigger.kind}
