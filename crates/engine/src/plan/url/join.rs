//! Joins the pieces of a URL so that no value changes its structure.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use super::{Operand, source_text};

/// A longer URL cannot be sent.
pub(super) const MAX_URL_BYTES: usize = 64 << 10;

/// Written text, or a value.
pub(super) struct Piece<'a> {
    pub(super) text: Arc<str>,
    /// The expression that gave it, if it is a value.
    pub(super) source: Option<&'a Operand>,
}

/// A value that escaping cannot make safe. Each variant names its expression, and never the value, which may be
/// sensitive.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UrlError {
    #[error(
        "`{0}` is in the host of the URL, and its value would end the host or is no part of a host name; give only \
         the name, and write the port and the path in the url"
    )]
    EndsHost(String),
    #[error(
        "`{0}` follows the host of the URL and does not start with `/`, so it would name another host; start it \
         with `/`, or write the `/` or the `.` before it in the url"
    )]
    ExtendsHost(String),
    #[error("`{0}` makes a `.` or `..` segment in the path, so the URL would name another resource; give a plain name")]
    DotSegment(String),
    #[error(
        "`{0}` is empty or only slashes, so the URL would name another resource; give it a value, or if it is optional write \
         `${{x == '' ? '' : '/' + x}}`"
    )]
    Empty(String),
    #[error("the URL is over the limit of {MAX_URL_BYTES} bytes; send long values in the body")]
    TooLong,
}

/// Where in a URL the next character goes.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Scheme,
    /// After the scheme's colon, where the parser skips any number of slashes.
    BeforeHost,
    /// In `user:password@host:port`.
    Authority,
    Path,
    QueryName,
    QueryValue,
    Fragment,
    /// The text has no scheme, and will be refused whatever follows.
    NotUrl,
}

impl Place {
    fn after(self, c: char) -> Self {
        match (self, c) {
            (Self::Scheme, ':') => Self::BeforeHost,
            (Self::Scheme, _) if is_in_scheme(c) => self,
            (Self::Scheme | Self::NotUrl, _) => Self::NotUrl,
            (Self::Fragment, _) | (_, '#') => Self::Fragment,
            (Self::QueryName | Self::QueryValue, '&') => Self::QueryName,
            (Self::QueryName, '=') => Self::QueryValue,
            (Self::QueryName | Self::QueryValue, _) => self,
            (_, '?') => Self::QueryName,
            (Self::BeforeHost, '/' | '\\') => self,
            (Self::Path, _) | (Self::Authority, '/' | '\\') => Self::Path,
            (Self::BeforeHost | Self::Authority, _) => Self::Authority,
        }
    }
}

fn is_in_scheme(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+-.".contains(c)
}

fn ends_authority(c: char) -> bool {
    "/\\?#".contains(c)
}

/// What follows a piece.
#[derive(Clone, Copy, Default)]
struct Following {
    /// The first character of the next written text.
    written: Option<char>,
    /// A value that is not empty comes before that text.
    has_value: bool,
    /// A written `@` comes before anything that ends the authority.
    has_at_sign: bool,
}

impl Following {
    fn of_each(pieces: &[Piece<'_>]) -> Vec<Self> {
        let mut all = Vec::with_capacity(pieces.len());
        let mut following = Self::default();
        for piece in pieces.iter().rev() {
            all.push(following);
            match (piece.text.chars().next(), piece.source) {
                (None, _) => {}
                (Some(_), Some(_)) => following.has_value = true,
                (written, None) => {
                    let mark = piece.text.chars().find(|&c| c == '@' || ends_authority(c));
                    let has_at_sign = mark.map_or(following.has_at_sign, |mark| mark == '@');
                    following = Self { written, has_value: false, has_at_sign };
                }
            }
        }
        all.reverse();
        all
    }

    /// No more of the authority is written.
    fn is_past_authority(self) -> bool {
        self.written.is_none_or(ends_authority)
    }

    /// Nothing more of the path follows.
    fn is_past_path(self) -> bool {
        !self.has_value && self.written.is_none_or(|c| "?#".contains(c))
    }
}

pub(super) fn join(pieces: &[Piece<'_>]) -> Result<String, UrlError> {
    let mut url = Url { text: String::new(), place: Place::Scheme, host_has_dot_or_port: false, in_path: Vec::new() };
    for (piece, following) in pieces.iter().zip(Following::of_each(pieces)) {
        match piece.source {
            None => url.push_written(&piece.text),
            Some(source) => url.push_value(&piece.text, source, following)?,
        }
    }
    url.check_segments()?;
    Ok(url.text)
}

struct Url<'a> {
    text: String,
    place: Place,
    host_has_dot_or_port: bool,
    /// Where each value of the path is in `text`.
    in_path: Vec<(Range<usize>, &'a Operand)>,
}

impl<'a> Url<'a> {
    fn push(&mut self, c: char) {
        self.place = self.place.after(c);
        if self.place == Place::Authority {
            self.host_has_dot_or_port = c != '@' && (self.host_has_dot_or_port || ".:".contains(c));
        }
        self.text.push(c);
    }

    /// Adds `text` as it is, but for a space after the host.
    fn push_written(&mut self, text: &str) {
        for c in text.chars() {
            match self.place {
                Place::Path | Place::QueryName | Place::QueryValue if c == ' ' => self.text.push_str("%20"),
                _ => self.push(c),
            }
        }
    }

    /// Adds `value`, and escapes its `reserved` characters, its blanks and each `%` that begins no escape.
    fn push_escaped(&mut self, value: &str, reserved: &str) {
        for (at, c) in value.char_indices() {
            let digits = value.as_bytes().get(at + 1..at + 3);
            let is_stray_percent = c == '%' && !digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
            if is_stray_percent || reserved.contains(c) || c.is_whitespace() || c.is_control() {
                self.push('%');
                let mut buffer = [0; 4];
                for (position, byte) in c.encode_utf8(&mut buffer).bytes().enumerate() {
                    let _infallible = write!(self.text, "{}{byte:02X}", if position == 0 { "" } else { "%" });
                }
            } else {
                self.push(c);
            }
        }
    }

    fn push_value(&mut self, value: &str, source: &'a Operand, following: Following) -> Result<(), UrlError> {
        match self.place {
            Place::Scheme if !self.text.is_empty() && !value.chars().all(is_in_scheme) => {
                return Err(UrlError::EndsHost(source_text(source)));
            }
            Place::Scheme | Place::NotUrl => self.push_written(value),
            Place::BeforeHost | Place::Authority => return self.push_in_authority(value, source, following),
            Place::Path => self.push_in_path(value, source),
            Place::QueryValue => self.push_escaped(value, "&#+;"),
            Place::QueryName if following.written == Some('=') => self.push_escaped(value, "&#+;="),
            // The value is one or more whole parameters.
            Place::QueryName | Place::Fragment => self.push_escaped(value, "#"),
        }
        Ok(())
    }

    fn push_in_path(&mut self, value: &str, source: &'a Operand) {
        let start = self.text.len();
        self.push_escaped(value, "?#\\");
        self.in_path.push((start..self.text.len(), source));
    }

    fn push_in_authority(&mut self, value: &str, source: &'a Operand, following: Following) -> Result<(), UrlError> {
        let refuse = |error: fn(String) -> UrlError| Err(error(source_text(source)));
        let follows_name = self.text.ends_with(|c: char| c.is_alphanumeric() || c == ']');
        if value.starts_with('/') && follows_name {
            if !following.is_past_authority() {
                return refuse(UrlError::EndsHost);
            }
            if following.is_past_path() {
                self.push_written(value);
            } else {
                self.push_in_path(value, source);
            }
            return Ok(());
        }
        if following.has_at_sign {
            self.push_escaped(value, "/\\?#@[]");
            return Ok(());
        }
        if value.is_empty() {
            let ends_name = following.is_past_authority() || following.written == Some(':');
            let is_whole_host_or_port = self.text.ends_with(['/', ':', '@']) && ends_name && !following.has_value;
            return if is_whole_host_or_port { refuse(UrlError::Empty) } else { Ok(()) };
        }
        let is_ipv6 = following.written == Some(']') || value.starts_with('[') && value.ends_with(']');
        let may_have_colon = following.is_past_authority() || is_ipv6;
        let is_foreign = |c: char| ends_authority(c) || c == '@' || c.is_whitespace() || c.is_control();
        if value.contains(is_foreign) || value.contains(':') && !may_have_colon {
            return refuse(UrlError::EndsHost);
        }
        // `https://api.example.com${path}` must not become `https://api.example.com.evil.test`.
        if follows_name && self.host_has_dot_or_port && following.is_past_authority() && !value.starts_with(':') {
            return refuse(UrlError::ExtendsHost);
        }
        self.push_written(value);
        Ok(())
    }

    /// Judges the segments that values are part of, as a server reads them.
    fn check_segments(&self) -> Result<(), UrlError> {
        let mut checked_to = 0;
        for (range, source) in &self.in_path {
            if range.end <= checked_to {
                continue;
            }
            let start = self.text[..range.start].rfind(['/', '\\']).map_or(0, |slash| slash + 1);
            checked_to = self.text[range.end..].find(ends_authority).map_or(self.text.len(), |end| range.end + end);
            let segments = self.text[start..checked_to].to_ascii_lowercase();
            if segments.trim_matches('/').is_empty() {
                return Err(UrlError::Empty(source_text(source)));
            }
            let decoded = segments.replace("%2e", ".").replace("%2f", "/").replace("%5c", "/").replace("%3b", ";");
            // Java servers drop what follows a `;` before they look for dots.
            if decoded.split('/').any(|segment| matches!(segment.split(';').next(), Some("." | ".."))) {
                return Err(UrlError::DotSegment(source_text(source)));
            }
        }
        Ok(())
    }
}
