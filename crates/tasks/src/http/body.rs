//! Reads a response, decoding gzip, up to a cap on the decoded size.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};

use super::HttpResponse;

/// Reads `response` whole. A body over `limit` fails as [`io::ErrorKind::FileTooLarge`].
pub(super) async fn read(response: Response<Incoming>, limit: u64) -> io::Result<HttpResponse> {
    let (mut head, incoming) = response.into_parts();
    let mut body = Capped { bytes: Vec::new(), limit };
    let is_gzip = head.headers.get(CONTENT_ENCODING).is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"gzip"));
    if is_gzip && !incoming.is_end_stream() {
        let mut decoder = MultiGzDecoder::new(&mut body);
        copy(incoming, &mut decoder).await?;
        decoder.try_finish()?;
        head.headers.remove(CONTENT_ENCODING);
        head.headers.remove(CONTENT_LENGTH);
    } else {
        copy(incoming, &mut body).await?;
    }
    head.headers.remove(TRANSFER_ENCODING);
    let headers = (head.headers.iter())
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
        .collect();
    Ok(HttpResponse { status: head.status.as_u16(), headers, body: body.bytes })
}

async fn copy(mut from: Incoming, to: &mut impl Write) -> io::Result<()> {
    while let Some(frame) = from.frame().await {
        if let Some(data) = frame.map_err(io::Error::other)?.data_ref() {
            to.write_all(data)?;
        }
    }
    Ok(())
}

struct Capped {
    bytes: Vec<u8>,
    limit: u64,
}

impl Write for Capped {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if (self.bytes.len() + data.len()) as u64 > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
