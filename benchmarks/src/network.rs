//! A network that has loopback alone. Restate asks the internet for its latest release, and cannot be told not to.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

/// Runs this program again, with `flag` added, in a network namespace of its own.
pub(crate) fn rerun_isolated(flag: &str) -> Result<ExitCode> {
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net", "--"]).arg(std::env::current_exe()?).arg(flag);
    let ended =
        unshare.args(std::env::args_os().skip(1)).status().context("cannot run `unshare`; install util-linux")?;
    Ok(if ended.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(crate) fn raise_loopback() -> Result<()> {
    let routes = std::fs::read_to_string("/proc/net/route")?;
    ensure!(routes.lines().count() <= 1, "this network has routes, so it is not a namespace of our own");
    let ip = Command::new("ip").args(["link", "set", "lo", "up"]).status();
    ensure!(ip.context("cannot run `ip`; install iproute2")?.success(), "cannot bring loopback up");
    Ok(())
}
