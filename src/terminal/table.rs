//! Text in columns.

use super::{STRONG, Safe};

/// One line for each row, with its cells aligned and the first in bold.
pub(crate) fn table<const N: usize>(indent: &str, rows: &[[String; N]]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| Safe(cell).to_string())).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths).enumerate().filter(|(_, (_, width))| *width > 0);
        let cells = cells.map(|(column, (cell, width))| {
            // Pad by hand, because a width in `format!` cannot exceed 65,535.
            let padding = " ".repeat(if column + 1 < N { width - cell.chars().count() } else { 0 });
            if column == 0 { format!("{STRONG}{cell}{STRONG:#}{padding}") } else { format!("{cell}{padding}") }
        });
        format!("{indent}{}", cells.collect::<Vec<_>>().join("  ").trim_end())
    });
    lines.collect::<Vec<_>>().join("\n")
}
