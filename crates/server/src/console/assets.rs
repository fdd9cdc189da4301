//! The pages' files, which `console/build.js` writes to `assets/`.

use std::io::Write;
use std::sync::LazyLock;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use http::{HeaderValue, StatusCode, header};

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

struct Asset {
    name: &'static str,
    media_type: &'static str,
    bytes: &'static [u8],
    gzipped: Vec<u8>,
    tag: String,
}

macro_rules! assets {
    ($($name:literal: $media_type:expr,)*) => {
        static ASSETS: LazyLock<Vec<Asset>> =
            LazyLock::new(|| vec![$(Asset::new($name, $media_type, include_bytes!(concat!("../../assets/", $name)))),*]);
    };
}

assets! {
    "console.html": HTML,
    "console.js": SCRIPT,
    "gate.html": HTML,
    "gate.js": SCRIPT,
    "style.css": "text/css; charset=utf-8",
    "icon.svg": "image/svg+xml",
}

impl Asset {
    fn new(name: &'static str, media_type: &'static str, bytes: &'static [u8]) -> Self {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let gzipped = encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a vector takes every write");
        let mut checksum = flate2::Crc::new();
        checksum.update(bytes);
        Self { name, media_type, bytes, gzipped, tag: format!("W/\"{:x}-{:x}\"", bytes.len(), checksum.sum()) }
    }
}

/// Any path that is no file is a page of the console, which reads its own address.
pub(super) async fn console(request: Request) -> Response {
    let name = request.uri().path().strip_prefix("/console/");
    serve(
        &request,
        name.filter(|name| ["console.js", "style.css", "icon.svg"].contains(name)).unwrap_or("console.html"),
    )
}

pub(super) async fn gate(request: Request) -> Response {
    match request.uri().path().strip_prefix("/gate/") {
        Some("") => serve(&request, "gate.html"),
        Some(name @ ("gate.js" | "style.css" | "icon.svg")) => serve(&request, name),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

fn serve(request: &Request, name: &str) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let has = |name, text| {
        request.headers().get(name).and_then(|it: &HeaderValue| it.to_str().ok()).is_some_and(|it| it.contains(text))
    };
    let headers = [
        (header::CONTENT_TYPE, asset.media_type),
        (header::ETAG, &asset.tag),
        (header::CACHE_CONTROL, "no-cache"),
        (header::VARY, "accept-encoding"),
    ];
    if has(header::IF_NONE_MATCH, asset.tag.as_str()) {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else if has(header::ACCEPT_ENCODING, "gzip") {
        (headers, [(header::CONTENT_ENCODING, "gzip")], asset.gzipped.as_slice()).into_response()
    } else {
        (headers, asset.bytes).into_response()
    }
}
