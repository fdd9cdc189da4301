//! A server's address, as people write one.

use std::fmt;

use url::Url;

/// Where a server is. It displays as a URL without a final slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerUrl(Url);

impl ServerUrl {
    /// Without a scheme it is http on this machine, and https elsewhere. The error never quotes a password.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let has_scheme = text.contains("://");
        // Accept `:9233`, since the same variable also tells a server where to listen, and that form is usual there.
        let host = if text.starts_with(':') { "localhost" } else { "" };
        let parse =
            |scheme| Url::parse(&format!("{scheme}{host}{text}")).map(Self).map_err(|_| "write HOST:PORT, or a URL");
        let url = match parse(if has_scheme { "" } else { "https://" })? {
            url if !has_scheme && url.is_loopback() => parse("http://")?,
            url => url,
        };
        if !matches!(url.0.scheme(), "http" | "https") {
            return Err("its scheme must be https or http");
        }
        if !url.0.username().is_empty() || url.0.password().is_some() {
            return Err("it cannot hold a user or a password; give a token instead");
        }
        if url.0.query().is_some() || url.0.fragment().is_some() {
            return Err("it cannot have a query or a fragment");
        }
        Ok(url)
    }

    /// Whether it is on this machine.
    pub fn is_loopback(&self) -> bool {
        self.0.host().is_some_and(flowstate_tasks::is_loopback)
    }

    /// Whether it is reached with TLS.
    pub fn is_secure(&self) -> bool {
        self.0.scheme() == "https"
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_without_a_scheme_is_plain_only_on_this_machine() {
        let cases = [
            ("localhost:9233", "http://localhost:9233"),
            (" LOCALHOST:443\n", "http://localhost:443"),
            (":9233", "http://localhost:9233"),
            ("127.1.2.3:80", "http://127.1.2.3"),
            ("[::1]:9233", "http://[::1]:9233"),
            ("localhost.shop.test:9233", "https://localhost.shop.test:9233"),
            ("127.0.0.1.shop.test", "https://127.0.0.1.shop.test"),
            ("192.0.2.1:9233", "https://192.0.2.1:9233"),
            ("https://localhost:9233/", "https://localhost:9233"),
            ("http://shop.test/flow/", "http://shop.test/flow"),
        ];
        for (written, url) in cases {
            assert_eq!(ServerUrl::parse(written).unwrap().to_string(), url);
        }
        for bad in ["", "shop.test:port", "grpc://shop.test", "localhost:1@shop.test", "shop.test/?key=1", "a b"] {
            assert!(ServerUrl::parse(bad).is_err(), "{bad}");
        }
    }
}
