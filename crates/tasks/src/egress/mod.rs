//! Decides where the `http` task may go. Nothing here touches the network.

mod class;
pub(crate) mod file;
mod letter_case;
mod scope;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use flowstate_engine::{ErrorKind, Identity, Need, TaskError};
use ipnet::IpNet;
use url::Url;

pub use class::AddressClass;
pub(crate) use scope::{Origin, without_password};

use crate::grants::{HostGrants, Limiter};
use crate::rules::Rules;

const DEFAULT_MAX_REDIRECTS: u32 = 5;
const DEFAULT_MAX_RESPONSE_BYTES: u64 = 32 << 20;

/// The operator's limits on the `http` task.
#[derive(Clone, Debug)]
pub struct EgressPolicy {
    /// A text that states everything the policy was made from. Stored digests include it, so its wording must never change.
    pub(crate) statement: Arc<str>,
    /// Set if the policy refuses every request. The text tells the user how to allow requests.
    closed: Option<Arc<str>>,
    schemes: Vec<&'static str>,
    allow_loopback: bool,
    allow_private_networks: bool,
    allow_networks: Vec<IpNet>,
    deny_networks: Vec<IpNet>,
    allow_ports: Vec<u16>,
    deny_ports: Vec<u16>,
    request_rules: Rules,
    connection_rules: Rules,
    max_redirects: u32,
    pub(crate) max_response_bytes: u64,
    /// Unless the policy writes one, only the step's timeout applies.
    pub(crate) timeout: Option<Duration>,
    pub(crate) min_tls_version: TlsVersion,
    pub(crate) proxy_from_environment: bool,
    /// For a named profile. A request must pass the rest of the policy, which is its ceiling, and then these.
    pub(crate) grants: Option<HostGrants>,
    /// Another profile's policy, which a request must pass too.
    pub(crate) limit: Option<Arc<Self>>,
    /// The port of the service on this machine, which no workflow may reach.
    service_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TlsVersion {
    V1_2,
    V1_3,
}

/// A refusal by the egress policy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("denied by egress policy: {target} ({reason}); {remedy}")]
pub struct Denial {
    target: String,
    reason: String,
    remedy: String,
    /// What a durable run waits for, in place of failing.
    pub(crate) need: Option<Box<Need>>,
}

impl Denial {
    pub(crate) fn new(target: impl fmt::Display, reason: impl fmt::Display, remedy: &str) -> Self {
        Self { target: target.to_string(), reason: reason.to_string(), remedy: remedy.into(), need: None }
    }

    /// A refusal that granting `need` lifts.
    pub(crate) fn until_granted(target: impl fmt::Display, reason: String, need: Need, waits: bool) -> Self {
        let remedy = format!("no workflow or tool call can allow it, but a person can, with: {}", need.command);
        Self { need: waits.then(|| need.into()), ..Self::new(target, reason, &remedy) }
    }

    /// A refusal that the operator can lift with `change` to the policy file.
    fn by_setting(target: impl fmt::Display, reason: impl fmt::Display, change: &str) -> Self {
        Self::new(target, reason, &format!("to allow it, the operator must {change} in the egress policy"))
    }
}

impl From<Denial> for TaskError {
    fn from(denial: Denial) -> Self {
        let error = Self::new(ErrorKind::PolicyDenied, denial.to_string());
        Self { need: denial.need, ..error }
    }
}

impl EgressPolicy {
    /// Public addresses, and this machine if `allow_loopback`.
    pub fn public_only(allow_loopback: bool) -> Self {
        Self {
            statement: if allow_loopback { "public and loopback" } else { "public" }.into(),
            closed: None,
            schemes: vec!["http", "https"],
            allow_loopback,
            allow_private_networks: false,
            allow_networks: Vec::new(),
            deny_networks: Vec::new(),
            allow_ports: Vec::new(),
            deny_ports: Vec::new(),
            request_rules: Rules::default(),
            connection_rules: Rules::default(),
            max_redirects: DEFAULT_MAX_REDIRECTS,
            max_response_bytes: DEFAULT_MAX_RESPONSE_BYTES,
            timeout: None,
            min_tls_version: TlsVersion::V1_2,
            proxy_from_environment: false,
            grants: None,
            limit: None,
            service_port: None,
        }
    }

    /// Refuses every request, before any name is looked up.
    pub fn deny_all() -> Self {
        Self::deny_all_advising("the operator must give it an egress policy")
    }

    /// The same, with `remedy` at the end of each denial.
    pub fn deny_all_advising(remedy: &str) -> Self {
        Self { statement: "none".into(), closed: Some(remedy.into()), ..Self::public_only(false) }
    }

    /// What `grants` allow, within `ceiling`. With no ceiling, a grant can name any public, private or loopback address.
    #[doc(hidden)]
    pub fn granting(grants: HostGrants, ceiling: Option<Self>) -> Self {
        let ceiling = ceiling.unwrap_or_else(|| Self { allow_private_networks: true, ..Self::public_only(true) });
        Self { grants: Some(grants), ..ceiling }
    }

    /// The same, and it refuses this port of this machine.
    #[doc(hidden)]
    pub fn without_service_port(self, service_port: Option<u16>) -> Self {
        Self { service_port, ..self }
    }

    /// What both this and `other` allow.
    pub(crate) fn limited_by(self, other: Self) -> Self {
        Self {
            max_redirects: self.max_redirects.min(other.max_redirects),
            max_response_bytes: self.max_response_bytes.min(other.max_response_bytes),
            timeout: [self.timeout, other.timeout].into_iter().flatten().min(),
            min_tls_version: self.min_tls_version.max(other.min_tls_version),
            limit: Some(other.into()),
            ..self
        }
    }

    /// The same, with what one run was granted.
    pub(crate) fn with_run_grants(mut self, granted: &[Need]) -> Self {
        if let Some(grants) = &mut self.grants {
            granted.iter().for_each(|need| grants.grant(need));
        }
        self.limit = self.limit.map(|limit| Arc::unwrap_or_clone(limit).with_run_grants(granted).into());
        self
    }

    /// This policy, and the one that limits it.
    pub(crate) fn and_limit(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.limit.as_deref())
    }

    /// Waits until the rates of `url`'s host let one more request go.
    pub(crate) async fn take_turn(&self, url: &Url) {
        let origin = Origin::of(url);
        let grants = self.and_limit().filter_map(|policy| policy.grants.as_ref());
        let mut limiters: Vec<&Limiter> = grants.flat_map(|grants| grants.limiters(&origin)).collect();
        // Two profiles that limit one pattern share its file, so only the slower counts.
        limiters.sort_by_key(|limiter| (&limiter.file, std::cmp::Reverse(limiter.interval)));
        limiters.dedup_by_key(|limiter| &limiter.file);
        for limiter in limiters {
            limiter.take_turn().await;
        }
    }

    /// Checks the port and the IP address of a connection. The CEL rules that use `ip` are not applied here.
    pub fn judge_address(&self, address: SocketAddr) -> Result<(), Denial> {
        if let Some(remedy) = &self.closed {
            return Err(closed(address, remedy));
        }
        self.judge_port(&address, address.port())?;
        let deny = |detail: &str, change| Err(Denial::by_setting(address, format!("address: {detail}"), change));
        let ip = address.ip().to_canonical();
        let holds = |network: &&IpNet| class::reached_by(ip).any(|ip| network.contains(&ip));
        if let Some(network) = self.deny_networks.iter().find(holds) {
            return deny(&format!("it is in the denied network {network}"), "change `deny_networks`");
        }
        let class = AddressClass::of(ip);
        if class == Some(AddressClass::CloudMetadata) {
            let reason = "address: cloud metadata addresses are not allowed";
            return Err(Denial::new(address, reason, "no policy can allow them"));
        }
        if class == Some(AddressClass::Loopback) && self.service_port == Some(address.port()) {
            return Err(Denial::new(address, "port: it is that of Flowstate's own service", "nothing can allow it"));
        }
        if self.allow_networks.iter().any(|network| network.contains(&ip)) {
            return Ok(());
        }
        if !self.allow_networks.is_empty() {
            return deny("it is in no allowed network", "add its network to `allow_networks`");
        }
        let Some(class) = class else { return Ok(()) };
        let (is_allowed, change) = match class {
            AddressClass::Loopback => (self.allow_loopback, "set `allow_loopback: true`"),
            AddressClass::Private | AddressClass::UniqueLocal | AddressClass::CarrierGradeNat => {
                (self.allow_private_networks, "set `allow_private_networks: true`")
            }
            _ => (false, "add its network to `allow_networks`"),
        };
        if is_allowed { Ok(()) } else { deny(&format!("{class} addresses are not allowed"), change) }
    }

    /// Judges a request, or one hop of a redirect, before any name is looked up.
    pub(crate) fn judge_request(&self, url: &Url, method: &str, identity: &Identity) -> Result<(), Denial> {
        // Every ceiling comes first, so that nobody is asked for a grant that could not help.
        self.and_limit().try_for_each(|policy| policy.judge_request_by_rules(url, method, identity))?;
        let mut grants = self.and_limit().filter_map(|policy| policy.grants.as_ref());
        grants.try_for_each(|grants| grants.judge_request(&without_password(url), method)).or_else(|denial| {
            let origin = Origin::of(url);
            let ip =
                if origin.bare_host() == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { origin.host.parse() };
            ip.map_or(Ok(()), |ip| self.judge_dialling(&origin, SocketAddr::new(ip, origin.port), identity))?;
            Err(denial)
        })
    }

    fn judge_request_by_rules(&self, url: &Url, method: &str, identity: &Identity) -> Result<(), Denial> {
        let target = without_password(url);
        if let Some(remedy) = &self.closed {
            return Err(closed(target, remedy));
        }
        let scheme = url.scheme();
        if !self.schemes.contains(&scheme) {
            let reason = format!("scheme: {scheme} is not allowed");
            return Err(Denial::new(target, reason, &format!("use {}", self.schemes.join(" or "))));
        }
        self.judge_port(&target, Origin::of(url).port)?;
        if self.request_rules.is_empty() {
            return Ok(());
        }
        let verdict = scope::requests(url, method, identity).try_for_each(|scope| self.request_rules.judge(&scope));
        verdict.map_err(|refusal| Denial::by_setting(target, refusal, "change the rules"))
    }

    /// Judges the address about to be dialled on the way to `origin`.
    pub(crate) fn judge_connection(
        &self,
        origin: &Origin,
        address: SocketAddr,
        identity: &Identity,
    ) -> Result<(), Denial> {
        self.judge_dialling(origin, address, identity)?;
        let mut grants = self.and_limit().filter_map(|policy| policy.grants.as_ref());
        grants.try_for_each(|grants| grants.judge_connection(origin, address))
    }

    /// As [`Self::judge_connection`], without the grants. A proxy needs none.
    pub(crate) fn judge_dialling(
        &self,
        origin: &Origin,
        address: SocketAddr,
        identity: &Identity,
    ) -> Result<(), Denial> {
        self.and_limit().try_for_each(|policy| {
            policy.judge_address(address)?;
            let verdict = policy.connection_rules.judge(&scope::connection(origin, address, identity));
            verdict.map_err(|refusal| Denial::by_setting(address, refusal, "change the rules"))
        })
    }

    /// Checks redirect number `count`. The request to `to` must then pass `judge_request` as well.
    pub(crate) fn judge_redirect(&self, from: &Url, to: &Url, count: u32) -> Result<(), Denial> {
        let target = without_password(to);
        if count > self.max_redirects {
            let reason = format!("redirect: over the limit of {} redirects", self.max_redirects);
            return Err(Denial::by_setting(target, reason, "raise `max_redirects`"));
        }
        if from.scheme() == "https" && to.scheme() == "http" {
            let reason = "redirect: https may not redirect to http";
            return Err(Denial::new(target, reason, "request that URL directly if you trust it"));
        }
        Ok(())
    }

    /// Whether a connection's verdict depends on who asks, so that none may be reused.
    pub(crate) fn has_connection_rules(&self) -> bool {
        self.and_limit().any(|policy| !policy.connection_rules.is_empty())
    }

    fn judge_port(&self, target: &impl fmt::Display, port: u16) -> Result<(), Denial> {
        let change = if self.deny_ports.contains(&port) {
            "remove it from `deny_ports`"
        } else if !self.allow_ports.is_empty() && !self.allow_ports.contains(&port) {
            "add it to `allow_ports`"
        } else {
            return Ok(());
        };
        Err(Denial::by_setting(target, format!("port: {port} is not allowed"), change))
    }
}

fn closed(target: impl fmt::Display, remedy: &str) -> Denial {
    let remedy = format!("this process has no network access, and no workflow or tool call can change that: {remedy}");
    Denial::new(target, "deny rule: true", &remedy)
}
