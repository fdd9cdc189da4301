//! The service's log: one file and the one before it, so it never fills a disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

const MAX_FILE_BYTES: u64 = 5 << 20;

/// Adds `lines` to the log at `path`. A full file first becomes `PATH.1`.
pub(super) fn append(path: &Path, lines: &str) -> io::Result<()> {
    let open = || File::options().append(true).create(true).open(path);
    let mut file = open()?;
    let mut size = file.metadata()?.len();
    for line in lines.lines() {
        let line = format!("{}\n", &line[..line.floor_char_boundary(MAX_FILE_BYTES as usize - 1)]);
        size += line.len() as u64;
        if size > MAX_FILE_BYTES {
            drop(file);
            fs::rename(path, path.with_added_extension("1"))?;
            (file, size) = (open()?, line.len() as u64);
        }
        file.write_all(line.as_bytes())?;
    }
    Ok(())
}
