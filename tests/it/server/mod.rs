//! `flow server` as its operator meets it. The HTTP itself is tested in `flowstate-server`.

#[cfg(unix)]
mod operations;
mod outside;
mod senders;
mod starting;
mod team;
mod webhooks;

const GATED: &str = "\
edition: v2026.3
name: gated
inputs:
  pin: {type: string, sensitive: true, default: pin-one}
triggers: {schedule: {cron: '@yearly'}}
steps:
  - {id: gate, wait_for_signal: {name: go}}
";
