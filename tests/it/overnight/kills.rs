//! Kills a worker at each commit of a run in turn.

use serde_json::Value;

use crate::support::{Lines, Project, Running, eventually};

const STOPPED: &str = "stopped by the test";

/// Runs the `w.yaml` of a `fresh` project, once for each entry of its journal. The store refuses the commit of that entry, and
/// the worker is then killed, with all that it did since its last commit. Another worker takes the run to its end.
///
/// `tend` is shown the run now and then, to answer its gates. `check` is given the project and the run's id at the end.
pub(super) fn kill_at_every_commit(
    fresh: impl Fn() -> Project,
    check: impl Fn(&Project, &str),
    tend: impl Fn(&Project, &Value),
) {
    for entries in 1.. {
        let project = fresh();
        let id = project.start_run();
        let db = rusqlite::Connection::open(project.store()).unwrap();
        db.execute_batch(&format!(
"CREATE TABLE stop (entries); INSERT INTO stop VALUES ({entries});
            CREATE TRIGGER stop BEFORE INSERT ON journal WHEN (SELECT count(*) FROM journal) >= (SELECT entries FROM stop)
            BEGIN SELECT RAISE(ABORT, '{STOPPED}'); END"
))
.unwrap();
        let has_ended = || {
            let run = project.flow(&["get", &id, "-o", "json"]).json();
            tend(&project, &run);
            run["status"] != "STATUS_RUNNING"
        };

        let mut first = Running(project.command(&["worker"]).spawn().unwrap());
        let log = Lines::of(first.0.stderr.take().unwrap());
        let watcher = std::thread::spawn(move || std::iter::from_fn(|| log.next()).any(|line| line.contains(STOPPED)));
        eventually(|| watcher.is_finished() || has_ended());
        drop(first);
        let was_stopped = watcher.join().unwrap();

        db.execute_batch("DROP TRIGGER stop").unwrap();
        let _second = Running(project.command(&["worker"]).spawn().unwrap());
        eventually(has_ended);
        check(&project, &id);
        if !was_stopped {
            return assert!(entries > 3, "the run had only {entries} entries");
        }
    }
}
