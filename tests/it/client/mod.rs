//! Commands and `flow mcp` with `--address`.

mod against_ours;
mod connecting;
mod stub;

use crate::support::flowfile;

/// Has a gate, a callee, a sensitive input, a loop and a log.
fn order() -> String {
    flowfile(
        "
inputs: {card: {type: string, default: card-4242, sensitive: true}}
vars: {shop: north}
triggers: {schedule: {every: 24h}}
steps:
  - {id: price, call: price.yaml}
  - {id: paid_with, value: '${inputs.card}'}
  - id: each
    for_each:
      items: [1]
      steps: [{id: say, retry: {attempts: 2}, log: {message: 'packing ${item}'}}]
  - {id: gate, wait_for_signal: {name: ship}}
outputs:
  total: {value: '${steps.price.total}'}
",
    )
}

const PRICE: &str = "edition: v2026.3\nname: price\nsteps: [{id: a, value: 1}]\noutputs: {total: {value: 12}}\n";
