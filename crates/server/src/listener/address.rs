//! Where to listen.

use flowstate_api::Refusal;
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;

/// A `host:port` to listen on, with the addresses that it stands for. With no host, as in `:9233`, it is all of them.
#[derive(Clone, Debug)]
pub struct Address {
    written: String,
    candidates: Vec<SocketAddr>,
}

impl Address {
    /// Whether only this machine can reach it.
    pub fn is_loopback(&self) -> bool {
        self.candidates.iter().all(|address| address.ip().to_canonical().is_loopback())
    }

    /// The first of these that can be bound is used.
    pub(super) fn candidates(&self) -> &[SocketAddr] {
        &self.candidates
    }
}

impl FromStr for Address {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let written = text.trim();
        let parts = written.rsplit_once(':').filter(|_| !written.contains('/'));
        let Some((host, Ok(port))) = parts.map(|(host, port)| (host, port.parse::<u16>())) else {
            return Err("it must be a host and a port with no scheme, such as localhost:9233 or 0.0.0.0:9233".into());
        };
        let candidates = match host {
            "" => vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()],
            "localhost" => vec![(Ipv4Addr::LOCALHOST, port).into()],
            _ => {
                let found = written.to_socket_addrs().map_err(|error| format!("its host is not known: {error}"))?;
                // Keep only one address. Falling back to another when the port is taken would hide that a second server
                // is running.
                found.min_by_key(SocketAddr::is_ipv6).into_iter().collect()
            }
        };
        Ok(Self { written: written.into(), candidates })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written)
    }
}
