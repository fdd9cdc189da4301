//! Webhooks, schedules and manual starts.

use crate::fixture::keys;

#[test]
fn a_webhook_needs_the_list_form() {
    keys(
        r"
        triggers:
          webhook: sold
          ^ make `triggers` a list
          manual: {require_reason: false}
                  ^ restricts nothing
    ",
    );
}

#[test]
fn each_entry_has_one_kind() {
    keys(
        r#"
        triggers:
          - webhook: sold
            ^ needs `verify`
            ^ needs `idempotency_key`
          - manual: {allowed_principals: [kim, " ", kim]}
                                               ^ is blank
                                                    ^ listed twice
          - manual: denied
            ^ at most one `manual`
          - {}
            ^ has no kind
          - schedule: {cron: [], overlap: bufer_one}
                             ^ at least one cron line
                                          ^ did you mean => buffer_one
    "#,
    );
}

#[test]
fn a_schedule_has_the_shape_of_one() {
    keys(
        r"
        triggers:
          schedule:
            start_at: 2031-01-01
                      ^ RFC 3339
            calendars: {hour: {end: 3}}
                              ^ needs `start`
    ",
    );
}

#[test]
fn something_can_start_the_workflow() {
    keys(
        r"
        triggers: {manual: denied}
                           ^ nothing can start
    ",
    );
}

#[test]
fn a_webhook_reads_only_its_event() {
    keys(
        r#"
        inputs:
          sku: {type: string, required: true}
        triggers:
          - webhook: sold
            ^ does not read `event`
            ^ `sku` is required
            verify:
              hmac: ${secret('env:K')}
                    ^ unknown signature scheme => hmac_sha256
              stripe: plain
                      ^ must be a secret
            idempotency_key: 1
          - webhook: sold
                     ^ two webhooks
            verify: {stripe: "${secret('env:K')}"}
            idempotency_key: event.id + run.run_id
                             ^ [unresolved-reference] sees only `event`
            with: {sk: "${event.body}"}
                  ^ `sku` is required
                       ^ declares no input `sk` => sku
    "#,
    );
}

#[test]
fn a_schedule_has_a_cadence() {
    keys(
        r"
        triggers:
          schedule: {jitter: 1m}
                    ^ never fires
    ",
    );
}

#[test]
fn a_time_zone_needs_clock_times() {
    keys(
        r"
        triggers:
          schedule: {every: 1h, time_zone: UTC}
                                           ^ no effect on `every`
    ",
    );
}

#[test]
fn schedule_faults_are_reported_at_the_cadence() {
    keys(
        r#"
        triggers:
          schedule:
            cron: ["@daily", "0 25 * * *"]
                  ^ hour `25` is out of range
                  ^ names no time
                  ^ day_of_week `7`
                  ^ before its start
                  ^ a `step` of 60
                  ^ time zone
                  ^ `1m` to `30d`
                  ^ not after `start_at`
            calendars:
              - comment: idle
              - {day_of_week: [0, 7], hour: {start: 9, end: 8}, minute: {start: 0, step: 60}}
            time_zone: New York
            catchup_window: 31d
            start_at: 2031-01-01T00:00:00Z
            end_at: 2031-01-01T01:00:00+01:00
    "#,
    );
}
