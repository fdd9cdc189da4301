//! The benchmarks still work. Their figures are not judged.

use std::process::Command;

#[test]
#[ignore = "needs the peers of outside/install, and a `flow` built with Temporal; .ci/run has both"]
fn every_part_runs_on_temporal_and_the_other_peers() {
    let output = Command::new(env!("CARGO_BIN_EXE_measure")).arg("--quick").output().expect("it starts");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    for row in [
        "| Restate |",
        "| DBOS",
        "| flow on Temporal",
        "| From spawn",
        "| Signal |",
        "| Until all",
        "Killed at",
        "| An agent",
        "| Completion",
        "| Of one core",
    ] {
        assert!(report.contains(row), "no {row:?} in {report}");
    }
}
