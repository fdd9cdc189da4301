//! Which hosts a named profile reaches. A ceiling is judged before this, by the egress policy.

use std::collections::BTreeSet;
use std::sync::Arc;

use flowstate_engine::{Need, NeedKind};

use super::{Grantee, HostPattern, Limiter};
use crate::egress::Origin;
use crate::{AddressClass, Denial};

/// What a profile reaches with no grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Nothing.
    Nothing,
    /// Public addresses.
    Public,
    /// Public addresses and this machine.
    PublicAndLoopback,
}

/// One `flow allow`.
#[derive(Clone, Debug)]
pub struct HostGrant {
    /// Where requests may go.
    pub pattern: HostPattern,
    /// In upper case. With none, every method.
    pub methods: BTreeSet<String>,
    /// Whether a name may resolve to an address that is not public.
    pub is_private: bool,
    /// Spaces the requests out.
    pub limiter: Option<Limiter>,
}

impl HostGrant {
    fn reaches_private(&self) -> bool {
        self.is_private || self.pattern.class().is_some()
    }

    fn permits(&self, method: &str) -> bool {
        self.methods.is_empty() || self.methods.contains(method) || method == "HEAD" && self.methods.contains("GET")
    }
}

/// The hosts of one profile.
#[derive(Clone, Debug)]
pub struct HostGrants {
    /// The profile.
    pub grantee: Arc<Grantee>,
    /// What it reaches anyway.
    pub base: Reach,
    /// What it was granted.
    pub granted: Vec<HostGrant>,
    /// What it does not reach after all, unless a grant names that very host.
    pub revoked: Vec<HostPattern>,
}

impl HostGrants {
    fn matching(&self, origin: &Origin) -> impl Iterator<Item = &HostGrant> {
        let is_revoked = self.is_revoked(origin);
        self.granted
            .iter()
            .filter(move |grant| grant.pattern.matches(origin) && !(is_revoked && grant.pattern.is_wildcard()))
    }

    fn is_revoked(&self, origin: &Origin) -> bool {
        self.revoked.iter().any(|pattern| pattern.matches(origin))
    }

    fn reaches_anyway(&self, origin: &Origin, class: Option<AddressClass>) -> bool {
        !self.is_revoked(origin)
            && matches!(
                (self.base, class),
                (Reach::Public | Reach::PublicAndLoopback, None)
                    | (Reach::PublicAndLoopback, Some(AddressClass::Loopback))
            )
    }

    /// Judges a request before its host is looked up.
    pub(crate) fn judge_request(&self, target: &url::Url, method: &str) -> Result<(), Denial> {
        let origin = Origin::of(target);
        let class = HostPattern::of(&origin).class();
        // A connection does not know its requests' methods. So if any grant would let it reach a private address, only
        // those grants count.
        let may_be_private = self.matching(&origin).any(HostGrant::reaches_private);
        let grants = Vec::from_iter(self.matching(&origin).filter(|grant| grant.reaches_private() == may_be_private));
        let is_open = self.reaches_anyway(&origin, class) && (class.is_some() || !may_be_private);
        if is_open || grants.iter().any(|grant| grant.permits(method)) {
            return Ok(());
        }
        let reason = match class {
            _ if !grants.is_empty() => format!("method: {method} is not allowed there"),
            Some(class) => format!("address: {class} addresses are not allowed"),
            None => "host: it has not been allowed".into(),
        };
        let methods = grants.iter().flat_map(|grant| &grant.methods).map(String::as_str);
        let methods = BTreeSet::from_iter(methods.chain((!grants.is_empty()).then_some(method)));
        let mut need = self.need(&origin, &methods, class.is_some() || may_be_private);
        if !grants.is_empty() {
            need.method = method.into();
        }
        Err(Denial::until_granted(target, reason, need, self.grantee.waits))
    }

    /// Judges an address that the host of an allowed request resolves to.
    pub(crate) fn judge_connection(&self, origin: &Origin, address: std::net::SocketAddr) -> Result<(), Denial> {
        let Some(class) = AddressClass::of(address.ip()) else { return Ok(()) };
        if self.reaches_anyway(origin, Some(class)) || self.matching(origin).any(HostGrant::reaches_private) {
            return Ok(());
        }
        let methods = BTreeSet::from_iter(self.matching(origin).flat_map(|grant| &grant.methods).map(String::as_str));
        let reason = format!("address: {class} addresses are not allowed");
        Err(Denial::until_granted(address, reason, self.need(origin, &methods, true), self.grantee.waits))
    }

    fn need(&self, origin: &Origin, methods: &BTreeSet<&str>, is_private: bool) -> Need {
        let host = HostPattern::of(origin);
        let methods =
            String::from_iter(methods.iter().map(|method| format!(" --method {}", flowstate_api::shell_word(method))));
        let private = if is_private && host.class().is_none() { " --private" } else { "" };
        let command = format!("allow {}{methods}{private}", host.word());
        Need { is_private, ..self.grantee.need(NeedKind::Host, &host.to_string(), &command) }
    }

    /// Whether `need`, which this profile once had, is met now.
    pub(crate) fn meets(&self, need: &Need) -> bool {
        let Ok(url) = url::Url::parse(&format!("https://{}", need.name)) else { return false };
        let method = if need.method.is_empty() { self.any_method(&Origin::of(&url)) } else { &need.method };
        let plain = url::Url::parse(&format!("http://{}", need.name));
        [url.clone()].into_iter().chain(plain).any(|url| {
            let origin = Origin::of(&url);
            let is_named_private = need.is_private && HostPattern::of(&origin).class().is_none();
            self.judge_request(&url, method).is_ok()
                && (!is_named_private || self.matching(&origin).any(HostGrant::reaches_private))
        })
    }

    /// A method that some grant for `origin` permits.
    fn any_method(&self, origin: &Origin) -> &str {
        self.granted
            .iter()
            .filter(|grant| grant.pattern.matches(origin))
            .find_map(|it| it.methods.first())
            .map_or("GET", String::as_str)
    }

    /// Adds what one run was granted. A need with no profile is granted whatever the profile.
    pub(crate) fn grant(&mut self, need: &Need) {
        let is_for_this = need.profile.is_empty() || need.profile == self.grantee.profile;
        if let Some(pattern) = need.name.parse().ok().filter(|_| is_for_this && need.kind == NeedKind::Host) {
            let methods = match need.method.as_str() {
                // Reaching a private address must not lift a limit on methods.
                "" => self
                    .granted
                    .iter()
                    .filter(|it| it.pattern.covers(&pattern))
                    .flat_map(|it| it.methods.clone())
                    .collect(),
                method => BTreeSet::from([method.into()]),
            };
            self.granted.push(HostGrant { pattern, methods, is_private: need.is_private, limiter: None });
        }
    }

    pub(crate) fn limiters(&self, origin: &Origin) -> impl Iterator<Item = &Limiter> {
        self.granted
            .iter()
            .filter(move |grant| grant.pattern.matches(origin))
            .filter_map(|grant| grant.limiter.as_ref())
    }
}
