//! What the service costs while it has nothing to do.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::Bench;
use crate::flow::{LOG, flowfile};
use crate::process::{Process, command};
use crate::report::{mib, number, row, table};

pub(crate) async fn measure(bench: &Bench) -> Result<()> {
    let (count, length) = bench.size((1_000, Duration::from_secs(20)), (2, Duration::from_secs(1)));
    let folder = bench.folder()?;
    let flow = |arguments: &[&str]| {
        let mut flow = command(&bench.flow, folder.path());
        flow.args(arguments).args(["--db", "flow.db"]);
        flow
    };
    let source = flowfile([format!("{{id: say, {LOG}}}")]) + "triggers: {schedule: {cron: '0 0 29 2 *'}}\n";
    std::fs::write(folder.path().join("job.yaml"), source)?;
    for index in 0..count {
        let made = flow(&["schedule", "create", "job.yaml", "--name", &format!("job-{index}")]).output()?;
        ensure!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
    let mut service = Process::logged(&mut flow(&["up", "--foreground"]), folder.path().join("flow.log"))?;
    // It takes about ten seconds to become idle.
    tokio::time::sleep(length * 3 / 4).await;
    let (began, used) = (Instant::now(), service.processor_time()?);
    tokio::time::sleep(length).await;
    ensure!(service.child.try_wait()?.is_none(), "{}", service.last_words());
    let share = (service.processor_time()? - used).div_duration_f64(began.elapsed());
    table(&format!("The idle service, with {count} schedules"), &["", "Measured"]);
    row("Resident memory", [mib(service.memory()?)]);
    row("Of that, not pages of files", [mib(service.own_memory()?)]);
    row("Of one core", [format!("{}%", number(share * 100.0))]);
    Ok(())
}
