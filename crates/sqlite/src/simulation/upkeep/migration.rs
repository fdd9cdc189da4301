//! A store that the first release was killed on, through migrations that fail part way and processes that crash.

use std::time::Duration;

use rusqlite::Connection;

use super::machine::Machine;
use crate::simulation::{Tally, Verdict, ensure};
use crate::tables::Moment;

const STORE: &[u8] = include_bytes!("../../../tests/fixtures/format-1-killed.db");
/// In the URLs of the steps whose results that store has.
const RECORDED: [&str; 3] = ["/order", "/ids/charge", "/resumed/flaky"];
const CONTENTS: &str =
    "SELECT event FROM journal UNION ALL SELECT state FROM snapshots UNION ALL SELECT template FROM schedules";

pub(super) fn play(seed: u64, tally: &mut Tally) -> Verdict {
    let mut machine = Machine::new(seed);
    std::fs::write(&machine.path, STORE).unwrap();
    let before: Vec<Vec<u8>> = machine.query(CONTENTS);
    let runs = machine.number("SELECT count(*) FROM runs");
    let entries = machine.number("SELECT max(id) FROM journal");

    let failing_entry = machine.outside().rng.i64(1..=entries);
    let db = Connection::open(&machine.path).unwrap();
    let trap = format!(
        "CREATE TEMP TRIGGER trap BEFORE UPDATE ON journal WHEN old.id = {failing_entry}
         BEGIN SELECT raise(ABORT, 'the simulated disk failed'); END"
    );
    db.execute_batch(&trap).unwrap();
    ensure!(crate::migrate::migrate(&db, &machine.path).is_err(), "the migration passed over entry {failing_entry}");
    drop(db);
    tally.count("migrations that failed");
    let is_unchanged = machine.number("PRAGMA user_version") == 1 && machine.query::<Vec<u8>>(CONTENTS) == before;
    ensure!(is_unchanged, "a failed migration changed the store");

    crate::file::open(&machine.path).map_err(|error| format!("the store does not open: {error}"))?;
    // A snapshot that was passed over would show nowhere else, because its run is then loaded from the journal.
    let is_converted = machine.query::<Vec<u8>>(CONTENTS).iter().all(|stored| !before.contains(stored));
    ensure!(is_converted, "the migration left something in format 1");
    machine.profile = machine.query::<String>("SELECT profile FROM runs").remove(0);
    let killed_at = Moment(machine.number("SELECT max(at) FROM journal"));
    machine.outside().clock.now = killed_at.timestamp();
    machine.outside().faults = 10;
    machine.work_for(Duration::from_secs(5), Duration::from_secs(1));
    machine.outside().faults = 0;
    machine.work_for(Duration::from_secs(5), Duration::from_secs(1));

    let effects = machine.outside().effects.clone();
    let repeated = effects.iter().find(|url| RECORDED.iter().any(|step| url.contains(step)));
    ensure!(repeated.is_none(), "the recorded step {repeated:?} ran again");
    ensure!(machine.number("SELECT count(*) FROM runs") == runs, "the migration lost a run");
    let stuck =
        machine.number("SELECT count(*) FROM runs WHERE closed_at IS NULL AND (gates IS NULL OR stalled IS NOT NULL)");
    ensure!(stuck == 0, "{stuck} migrated run(s) neither ended nor wait at a gate");
    Ok(())
}
