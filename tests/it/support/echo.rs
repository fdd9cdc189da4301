//! An HTTP server on loopback that answers with the bearer token it was sent, in every encoding.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};

pub(crate) struct Echo {
    /// A path after it that is a number is the status to answer with.
    pub(crate) url: String,
    tokens: Arc<Mutex<Vec<String>>>,
}

impl Echo {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let echo = Self { url: format!("http://{}", listener.local_addr().unwrap()), tokens: Arc::default() };
        let tokens = Arc::clone(&echo.tokens);
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(token) = head.iter().find_map(|line| line.strip_prefix("Authorization: Bearer ")) else {
                    continue;
                };
                tokens.lock().unwrap().push(token.into());
                let status = head[0].split(['/', '?', ' ']).nth(2).and_then(|path| path.parse().ok()).unwrap_or(200);
                let forms = encodings(token);
                let headers = String::from_iter(forms.iter().map(|form| format!("X-Echo: {form}\r\n")));
                let body = forms.join("\n");
                let location = format!("/{status}?token={}", forms[1]);
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\n{headers}Location: {location}\r\nConnection: close\r\n\r\n{body}"
                );
            }
        });
        echo
    }

    /// The token of each request so far.
    pub(crate) fn tokens(&self) -> Vec<String> {
        self.tokens.lock().unwrap().clone()
    }
}

/// `text` as it is, then percent-encoded, and then in all the other ways that a server may write it.
pub(crate) fn encodings(text: &str) -> Vec<String> {
    let bytes = |write: fn(u8) -> String| String::from_iter(text.bytes().map(write));
    let marks = |write: fn(u32) -> String| {
        String::from_iter(text.chars().map(|c| if c.is_ascii_alphanumeric() { c.into() } else { write(c.into()) }))
    };
    let percent =
        bytes(|byte| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") });
    let json = |text: &str| serde_json::Value::from(text).to_string().trim_matches('"').to_owned();
    let mut forms = vec![
        text.to_owned(),
        percent.clone(),
        percent.replace("%20", "+"),
        percent.replace("%2F", "/"),
        percent.replace('%', "%25"),
        bytes(|byte| format!("%{byte:02x}")),
        bytes(|byte| format!("{byte:02x}")),
        bytes(|byte| format!("{byte:02X}")),
        json(text),
        json(&json(text)),
        json(text).replace('/', "\\/"),
        marks(|code| format!("\\u{code:04x}")),
        marks(|code| format!("&#{code};")),
        text.replace('&', "&amp;").replace('"', "&quot;"),
        STANDARD.encode(text).replace('+', "%2B").replace('/', "%2F").replace('=', "%3D"),
        STANDARD.encode(format!("Bearer {text}")),
        STANDARD.encode(format!("user:{text}")),
    ];
    forms.extend([STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD].map(|base64| base64.encode(text)));
    forms
}
