//! Writing files and folders that only their owner may read.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::Path;

/// Makes a folder and its missing parents, each for its owner only.
pub fn private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Replaces a file in one step, so that a reader never sees half of it. A link is followed, and a file keeps its
/// permissions. A new one is for its owner only.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = dunce::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = path.metadata() {
        if old.permissions().readonly() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
        }
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(contents)?;
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(io::Error::from)
}
