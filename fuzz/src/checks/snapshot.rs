//! The engine's stored forms, damaged behind their checksum: snapshots, events and task requests.

use std::sync::LazyLock;

use flowstate_cel::Map;
use flowstate_engine::{Event, Plan, Run, TaskRequest, format1};
use flowstate_flowfile::{Files, compile};

use crate::drive::{drive, launch};
use crate::samples;

/// A snapshot has four bytes of magic, one of version and four of its plan's shape, and ends in four of checksum.
const VERSION_AT: usize = 4;
const HEADER_BYTES: usize = 9;
const CHECKSUM_BYTES: usize = 4;

static RUNS: LazyLock<Vec<Run>> = LazyLock::new(|| {
    let catalog = samples::catalog();
    let runs = (0..samples::COUNT).map(samples::workflow).map(|sample| {
        let callees = Files::from_iter(sample.files);
        let workflow = compile("sample.yaml", sample.source.as_bytes(), &catalog, &callees).expect("it compiles");
        launch(Plan::new(&workflow, &catalog).expect("it is prepared"), &Map::default()).expect("it needs no input")
    });
    runs.collect()
});

/// A run of a [sample](samples::workflow) that has not started.
pub fn sample_run(pick: u8) -> &'static Run {
    &RUNS[usize::from(pick % samples::COUNT)]
}

/// The input that stands for a snapshot of the sample `pick`.
pub fn snapshot_input(pick: u8, snapshot: &[u8]) -> Vec<u8> {
    [&[pick, pick, snapshot[VERSION_AT]], &snapshot[HEADER_BYTES..snapshot.len() - CHECKSUM_BYTES]].concat()
}

/// The input is a byte that picks the sample, one that picks the events, the version, and the stored bytes.
pub fn snapshot(input: &[u8]) {
    let &[pick, seed, version, ref stored @ ..] = input else { return };
    let sample = sample_run(pick);
    let mut snapshot = [&sample.snapshot()[..HEADER_BYTES], stored].concat();
    snapshot[VERSION_AT] = version;
    snapshot.extend(crc32fast::hash(&snapshot).to_le_bytes());

    if let Ok(run) = Run::restore(sample.plan().clone(), &snapshot) {
        let written = run.snapshot();
        let again = Run::restore(sample.plan().clone(), &written).expect("what is written again is restored");
        assert!(again.snapshot() == written, "restoring changed the run");
        drive(run, seed.into(), |run| drop(run.snapshot()));
    }
    if let Ok(event) = Event::decode(stored) {
        let written = event.encode();
        assert_eq!(Event::decode(&written).expect("what is written again decodes").encode(), written);
        drive(sample.clone(), seed.into(), |run| {
            let mut run = run.clone();
            if run.apply(run.now(), event.clone()).is_ok() {
                _ = (run.poll(), run.snapshot());
            }
        });
    }
    if let Ok(request) = TaskRequest::decode(stored) {
        let written = request.encode();
        assert_eq!(TaskRequest::decode(&written).expect("what is written again decodes").encode(), written);
    }
}

/// The same input, in the format of the first release. What the migration converts must pass the checks of [`snapshot`].
pub fn migration(input: &[u8]) {
    let &[pick, seed, version, ref stored @ ..] = input else { return };
    let mut old = [&sample_run(pick).snapshot()[..HEADER_BYTES], stored].concat();
    old[VERSION_AT] = version;
    old.extend(crc32fast::hash(&old).to_le_bytes());
    if let Ok(new) = format1::upgrade_snapshot(&old) {
        snapshot(&[&[pick, seed, new[VERSION_AT]], &new[HEADER_BYTES..new.len() - CHECKSUM_BYTES]].concat());
    }
    for new in [format1::upgrade_event(stored), format1::upgrade_request(stored)].into_iter().flatten() {
        snapshot(&[&[pick, seed, version], &new[..]].concat());
    }
}
