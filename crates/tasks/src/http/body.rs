//! Reads a response and decompresses it, up to a limit on the decompressed size.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use futures_util::TryStreamExt;
use hyper::Response;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue, TRANSFER_ENCODING};

use super::pool::{Chunks, MAX_RESPONSE_HEADERS};
use super::{HttpResponse, ResponseBody};

/// How many times over a body may be compressed.
const MAX_CODINGS: usize = 4;
const BROTLI_BUFFER_BYTES: usize = 8 << 10;
/// The first byte of a "large window" stream, which is not Brotli as HTTP has it, and may ask for 1 GiB of memory.
const BROTLI_LARGE_WINDOW: u8 = 0x11;

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
}

impl Coding {
    fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            _ => None,
        }
    }
}

fn is_identity(name: &str) -> bool {
    name.trim().is_empty() || name.trim().eq_ignore_ascii_case("identity")
}

/// A written `Accept-Encoding` without the codings that cannot be read here, such as the `zstd` of one that is copied
/// from a browser. If it names only those, it is left alone: the step wants those bytes.
pub(super) fn decodable(accepted: HeaderValue) -> HeaderValue {
    let is_readable = |entry: &&str| {
        let name = entry.split(';').next().unwrap_or_default();
        is_identity(name) || Coding::named(name).is_some()
    };
    let kept = Vec::from_iter(accepted.to_str().unwrap_or_default().split(',').filter(is_readable)).join(",");
    match HeaderValue::try_from(kept.trim()) {
        Ok(kept) if !kept.is_empty() && !accepted.is_sensitive() => kept,
        _ => accepted,
    }
}

/// Reads `response` whole. A body over `limit` fails as [`io::ErrorKind::FileTooLarge`].
pub(super) async fn read(response: Response<Chunks>, limit: u64) -> io::Result<HttpResponse> {
    let (mut head, chunks) = response.into_parts();
    if head.headers.len() > MAX_RESPONSE_HEADERS {
        return Err(io::Error::other(format!("it has more than {MAX_RESPONSE_HEADERS} headers")));
    }
    let known = codings(&head.headers);
    let codings = known.as_deref().unwrap_or_default();
    // Compression makes a short or a random body longer.
    let compressed_limit = limit.saturating_add(limit / 8).saturating_add(1 << 10);
    let mut body = collect(chunks, if codings.is_empty() { limit } else { compressed_limit }).await?;
    // The answer to a HEAD, or a 304, names the coding of a body that it does not have.
    if !body.is_empty() && !codings.is_empty() {
        for (position, coding) in codings.iter().enumerate().rev() {
            body = decompress(*coding, &body, if position == 0 { limit } else { compressed_limit })?;
        }
        head.headers.remove(CONTENT_LENGTH);
    }
    if !body.is_empty() && known.is_some() {
        head.headers.remove(CONTENT_ENCODING);
    }
    head.headers.remove(TRANSFER_ENCODING);
    let headers = (head.headers.iter())
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
        .collect();
    Ok(HttpResponse { status: head.status.as_u16(), headers, body: ResponseBody::Bytes(body) })
}

/// The codings in the order in which they were applied. `None` if one is unknown: the body is then left as it came.
fn codings(headers: &HeaderMap) -> Option<Vec<Coding>> {
    let mut codings = Vec::new();
    for value in headers.get_all(CONTENT_ENCODING) {
        for name in value.to_str().ok()?.split(',').filter(|name| !is_identity(name)) {
            codings.push(Coding::named(name)?);
        }
    }
    (codings.len() <= MAX_CODINGS).then_some(codings)
}

async fn collect(mut chunks: Chunks, limit: u64) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        if (body.len() + chunk.len()) as u64 > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn decompress(coding: Coding, compressed: &[u8], limit: u64) -> io::Result<Vec<u8>> {
    let decoder: Box<dyn Read> = match coding {
        Coding::Gzip => Box::new(MultiGzDecoder::new(compressed)),
        Coding::Deflate if has_zlib_header(compressed) => Box::new(ZlibDecoder::new(compressed)),
        // RFC 9110 (section 8.4.1.2) notes that some servers leave out the zlib wrapper.
        Coding::Deflate => Box::new(DeflateDecoder::new(compressed)),
        Coding::Brotli if compressed.first() == Some(&BROTLI_LARGE_WINDOW) => {
            return Err(io::Error::other("the Brotli stream has an invalid window size"));
        }
        Coding::Brotli => Box::new(brotli_decompressor::Decompressor::new(compressed, BROTLI_BUFFER_BYTES)),
    };
    let mut body = Vec::new();
    decoder.take(limit.saturating_add(1)).read_to_end(&mut body)?;
    if body.len() as u64 > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(body) }
}

/// RFC 1950, section 2.2.
fn has_zlib_header(bytes: &[u8]) -> bool {
    matches!(*bytes, [method, flags, ..] if method & 0x0f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}
