//! The bearer token that a client sends.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use flowstate_api::{Code, Refusal, Status};
use http::HeaderValue;

use super::login;
use super::transport::Transport;

/// A server takes no longer token than this. A file may be twice as large, as UTF-16 makes it.
const MAX_TOKEN_BYTES: usize = 64 << 10;
const MAX_FILE_BYTES: u64 = 2 * (MAX_TOKEN_BYTES as u64 + 64);

/// Where a token comes from. No error quotes one.
pub struct Token(Source);

enum Source {
    Fixed(HeaderValue),
    File(PathBuf),
    Login(PathBuf),
}

impl Token {
    /// This token, for every request.
    pub fn fixed(text: &str) -> Result<Self, Refusal> {
        header(text).map(|header| Self(Source::Fixed(header)))
    }

    /// The token in a file, which is read again for each request so that it can be renewed. A pipe is read once.
    pub fn file(path: &Path) -> Result<Self, Refusal> {
        let first = read(path)?;
        Ok(Self(if path.is_file() { Source::File(path.into()) } else { Source::Fixed(first) }))
    }

    /// The token that [`Client::log_in`](super::Client::log_in) kept in a file. It is renewed when that is due.
    pub fn login(path: PathBuf) -> Self {
        Self(Source::Login(path))
    }

    pub(super) async fn header(&self, transport: &Transport) -> Result<HeaderValue, Status> {
        let header = match &self.0 {
            Source::Fixed(header) => Ok(header.clone()),
            Source::File(path) => {
                let path = path.clone();
                tokio::task::spawn_blocking(move || read(&path))
                    .await
                    .unwrap_or_else(|error| Err(error.to_string().into()))
            }
            Source::Login(path) => header(&login::current(path, transport).await?),
        };
        header.map_err(|fault| Status::new(Code::Unauthenticated, fault))
    }
}

fn read(path: &Path) -> Result<HeaderValue, Refusal> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let header = match read.map(|size| (size as u64, encoding_rs::UTF_8.decode(&bytes))) {
        Err(error) => Err(Refusal(error.to_string())),
        Ok((size, _)) if size > MAX_FILE_BYTES => Err(too_long()),
        Ok((_, (text, ..))) => header(&text),
    };
    header.map_err(|fault| format!("cannot use the token file {}: {fault}", path.display())).map_err(Refusal::from)
}

fn header(text: &str) -> Result<HeaderValue, Refusal> {
    let token = text.trim();
    if token.len() > MAX_TOKEN_BYTES {
        return Err(too_long());
    }
    let is_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    let header = HeaderValue::try_from(format!("Bearer {token}")).ok().filter(|_| is_word);
    let mut header = header.ok_or("it must hold the token alone, as one word, without `Bearer`")?;
    header.set_sensitive(true);
    Ok(header)
}

fn too_long() -> Refusal {
    Refusal(format!("it is over the limit of {MAX_TOKEN_BYTES} bytes"))
}
