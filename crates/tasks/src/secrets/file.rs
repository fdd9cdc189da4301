//! `file:` secrets, one to a file under a directory.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use flowstate_api::Refusal;
use flowstate_engine::Identity;
use futures_util::future::BoxFuture;

use super::providers::from_bytes;
use super::{MAX_SECRET_BYTES, Provider, Secret, SecretError, Tenancy};

/// Reads `file:NAME` from beneath a directory, which no name and no link can leave.
pub struct Directory {
    root: PathBuf,
    tenancy: Tenancy,
}

impl Directory {
    /// Fails unless `root` is a directory. It is opened anew for each secret, so it may be replaced meanwhile.
    pub fn new(root: PathBuf, tenancy: Tenancy) -> Result<Self, Refusal> {
        match Dir::open_ambient_dir(&root, ambient_authority()) {
            Ok(_) => Ok(Self { root, tenancy }),
            Err(error) => Err(format!("cannot open {}: {error}; name a directory", root.display()).into()),
        }
    }
}

impl Provider for Directory {
    fn canonical(&self, name: &str) -> String {
        Vec::from_iter(name.split('/').filter(|part| !matches!(*part, "" | "."))).join("/")
    }

    fn resolve<'a>(&'a self, name: &'a str, identity: &'a Identity) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            let tenant = self.tenancy.place(identity)?.map(str::to_owned);
            let is_beneath = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            if name.contains('\\') || !Path::new(name).components().all(is_beneath) {
                return Err(SecretError::denied("the name must be a relative path, with no `..` and no backslash"));
            }
            let root = self.root.clone();
            let name = name.to_owned();
            let bytes = tokio::task::spawn_blocking(move || read(&root, tenant.as_deref(), &name)).await;
            from_bytes(&bytes.unwrap_or_else(|error| Err(error.into())).map_err(|error| explain(&error))?)
        })
    }
}

fn read(root: &Path, tenant: Option<&str>, name: &str) -> io::Result<Vec<u8>> {
    let mut directory = Dir::open_ambient_dir(root, ambient_authority())?;
    if let Some(tenant) = tenant {
        directory = directory.open_dir(tenant)?;
    }
    // Opening a pipe would wait for a writer.
    if !directory.metadata(name)?.is_file() || !(cfg!(target_os = "linux") || is_spelled_exactly(&directory, name)?) {
        return Err(io::ErrorKind::NotFound.into());
    }
    let mut bytes = Vec::new();
    directory.open(name)?.take(MAX_SECRET_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// macOS and Windows find a file under other spellings too, such as `KEY` for `key`, which would get past a deny rule.
fn is_spelled_exactly(directory: &Dir, name: &str) -> io::Result<bool> {
    let mut folder = PathBuf::from(".");
    for part in name.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if !directory.read_dir(&folder)?.any(|entry| entry.is_ok_and(|entry| entry.file_name() == part)) {
            return Ok(false);
        }
        folder.push(part);
    }
    Ok(true)
}

fn explain(error: &io::Error) -> SecretError {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound, PermissionDenied};
    match error.kind() {
        NotFound | NotADirectory | InvalidFilename => {
            SecretError::denied("there is no such file in the secrets directory; check the name")
        }
        PermissionDenied => SecretError::denied(format!(
            "its file cannot be read ({error}); check its permissions, and that any link is relative and stays inside"
        )),
        _ => SecretError::Unavailable(format!("its file cannot be read: {error}")),
    }
}
