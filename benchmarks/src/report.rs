//! Figures as Markdown tables.

use std::time::Duration;

/// Begins a table.
pub(crate) fn table(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub(crate) fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
}

/// Three figures at least, since the machine's noise is larger than the fourth.
pub(crate) fn number(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].into_iter().filter(|&limit| value < limit).count();
    format!("{value:.decimals$}")
}

pub(crate) fn ms(time: Duration) -> String {
    format!("{} ms", number(time.as_secs_f64() * 1e3))
}

pub(crate) fn mib(bytes: u64) -> String {
    format!("{} MiB", number(bytes as f64 / f64::from(1 << 20)))
}

/// A row of two times, and the second as a multiple of the first.
pub(crate) fn compare(name: &str, base: Duration, other: Duration) {
    row(name, [ms(base), ms(other), number(other.div_duration_f64(base))]);
}
