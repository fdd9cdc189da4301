//! A response is read as it was sent: its compression, its charset, or its bytes.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use flowstate_cel::Value;
use flowstate_engine::ErrorKind::{InvalidInput, LimitExceeded, Upstream};

use crate::harness::{LOOPBACK, Outcome, TOKEN, assert_fails, attempt, body, cel, http, tasks};
use crate::server::{Server, reply};

async fn get(header: &str, bytes: &[u8], inputs: &str) -> Outcome {
    let server = Server::answering(reply(200, &[header], bytes)).await;
    attempt(&tasks(&format!("{LOOPBACK}, max_response_bytes: 1000")), &http(&server.url("/"), inputs)).await
}

fn all_of(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

/// One uncompressed meta-block, and then an empty last one (RFC 7932, section 9.2).
fn brotli(bytes: &[u8]) -> Vec<u8> {
    let header = (bytes.len() as u32 - 1) << 4 | 1 << 20;
    [&header.to_le_bytes()[..3], bytes, &[3]].concat()
}

/// `bytes` in each coding, with the coding's name.
fn codings(bytes: &[u8]) -> [(&'static str, Vec<u8>); 6] {
    let gzip = all_of(GzEncoder::new(bytes, Compression::fast()));
    [
        ("deflate", all_of(ZlibEncoder::new(bytes, Compression::fast()))),
        ("deflate", all_of(DeflateEncoder::new(bytes, Compression::fast()))),
        ("br", brotli(bytes)),
        ("gzip, br", brotli(&gzip)),
        ("X-GZIP", gzip.clone()),
        ("identity, gzip", gzip),
    ]
}

#[tokio::test]
async fn each_coding_is_decompressed_up_to_the_limit() {
    let text = "x".repeat(1000);
    for (name, bytes) in codings(text.as_bytes()) {
        let header = format!("Content-Encoding: {name}");
        let outputs = get(&header, &bytes, "").await.unwrap();
        assert_eq!(Value::Map(outputs), cel(&format!("{{'status_code': 200, 'headers': {{}}, 'body': '{text}'}}")));
        assert_fails(get(&header, &bytes[..bytes.len() - 3], "").await, Upstream, "GET http://");
    }
    for (name, bytes) in codings(&[b'x'; 1001]) {
        assert_fails(get(&format!("Content-Encoding: {name}"), &bytes, "").await, LimitExceeded, "over 1000 bytes");
    }
    assert_fails(get("Content-Encoding: br", &[0x11, 0x1e, 0x03], "").await, Upstream, "invalid window size");
}

#[tokio::test]
async fn an_unknown_coding_leaves_the_bytes_and_the_header() {
    let headers = "Content-Encoding: zstd\r\nContent-Type: text/plain; charset=latin1";
    let outputs = get(
        headers,
        b"\x28\xb5\x2f\xfd",
        "'outputs': '= {\"it\": [response.body, response.headers[\"content-encoding\"]]}'",
    );
    assert_eq!(outputs.await.unwrap().field("it"), Some(&cel(r"[b'\x28\xb5\x2f\xfd', ['zstd']]")));
}

#[tokio::test]
async fn text_is_read_by_its_byte_order_mark_or_its_charset() {
    let cases: [(&str, &[u8], &str); 9] = [
        ("text/plain; charset=ISO-8859-1", b"caf\xe9", "café"),
        ("application/problem+json;Charset=\"windows-1252\"", b"\x80", "€"),
        ("text/html; charset=Shift_JIS", b"\x93\xfa\x96\x7b", "日本"),
        ("application/xml; charset=utf-16be", b"\0h\0i", "hi"),
        ("text/csv", b"\xef\xbb\xbfsku", "sku"),
        ("text/csv; charset=latin1", b"\xff\xfeh\0\xe9\0", "hé"),
        ("application/json", b"\xfe\xff\x001", "1"),
        ("text/plain; charset=no-such", "é".as_bytes(), "é"),
        ("application/octet-stream", "é".as_bytes(), "é"),
    ];
    for (content_type, bytes, text) in cases {
        assert_eq!(body(get(&format!("Content-Type: {content_type}"), bytes, "").await), text, "{content_type}");
    }
}

#[tokio::test]
async fn a_body_that_is_not_text_stays_bytes() {
    let cases: [(&str, &[u8]); 5] = [
        ("image/png", b"\x89PNG\r\n\x1a\n\0\xfe"),
        ("application/pdf; charset=ISO-8859-1", b"%PDF\xe2\xe3"),
        ("audio/mpeg", b"\xff\xfe\x90\x00"),
        ("text/plain", b"caf\xe9"),
        ("application/json; charset=utf-8", b"\"\xff\""),
    ];
    for (content_type, bytes) in cases {
        let header = format!("Content-Type: {content_type}");
        assert_eq!(get(&header, bytes, "").await.unwrap().field("body"), Some(&Value::Bytes(bytes.into())));
        assert_fails(get(&header, bytes, "'parse_json': true").await, InvalidInput, "it is not text in its charset");
    }
}

#[tokio::test]
async fn a_secret_is_scrubbed_in_any_charset_and_in_bytes() {
    let utf16: Vec<u8> = TOKEN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases = [
        ("text/plain; charset=utf-16le", utf16, "'[REDACTED]'"),
        ("text/plain; charset=latin1", TOKEN.into(), "'[REDACTED]'"),
        ("image/png", [b"\xff", TOKEN.as_bytes()].concat(), r"b'\xff[REDACTED]'"),
    ];
    for (content_type, bytes, expected) in cases {
        let outputs =
            get(&format!("Content-Type: {content_type}"), &bytes, "'bearer': 'secret safe:token'").await.unwrap();
        assert_eq!(outputs.field("body"), Some(&cel(expected)), "{content_type}");
        let headers = outputs.field("headers").unwrap().as_map().unwrap();
        assert!(headers.field("content-type").is_some(), "scrubbing keeps the lookup in any case");
    }
}
