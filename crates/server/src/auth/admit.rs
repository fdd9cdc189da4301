//! Whether the claims of a genuine token let its holder in, into which tenant, and in which role.

use std::time::{SystemTime, UNIX_EPOCH};

use flowstate_api::Refusal;
use flowstate_api::quoted;
use flowstate_backend::Tenant;
use flowstate_service::CallerRole;
use flowstate_tasks::secrets::check_tenant;
use serde_json::Value;

use super::claims;
use super::token::Token;
use crate::policy::{Issuer, Requirement, RoleRule, TenantRule};

/// How far apart the issuer's clock and ours may be, in seconds.
const SKEW: f64 = 30.0;

/// The first of `entries` that admits the token decides, even if it then finds no tenant or role.
pub(super) fn admit<'e>(
    token: &Token<'_>,
    entries: impl Iterator<Item = &'e Issuer>,
    resource: Option<&str>,
    now: SystemTime,
) -> Result<(Tenant, CallerRole), Refusal> {
    let age = age(token, now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64())?;
    let audiences = claims::values(&token.claims, "aud");
    let mut objections = Vec::new();
    for entry in entries {
        let is_for =
            |resource: &str| audiences.iter().any(|it| it == resource || Some(it) == entry.resource_audience.as_ref());
        let misdirected =
            resource.filter(|resource| !is_for(resource)).map(|resource| format!("its `aud` lacks {resource}"));
        match misdirected.or_else(|| objection(entry, token, &audiences, age)) {
            Some(objection) => objections.push(format!("for {:?}, {objection}", entry.name)),
            None => return Ok((tenant_under(&entry.tenant, token)?, role_under(&entry.roles, token)?)),
        }
    }
    Err(if objections.is_empty() { "it is from another issuer".into() } else { objections.join("; ").into() })
}

/// The seconds since a token that is valid now was issued.
fn age(token: &Token<'_>, now: f64) -> Result<f64, Refusal> {
    let time = |name| {
        token.claims.get(name).and_then(Value::as_f64).ok_or_else(|| format!("it has no `{name}` that is a number"))
    };
    let expires = time("exp")?;
    let issued = time("iat")?;
    if now >= expires + SKEW {
        Err(format!("it expired {:.0}s ago", now - expires).into())
    } else if issued > now + SKEW {
        Err("its `iat` is in the future".into())
    } else if token.claims.contains_key("nbf") && time("nbf")? > now + SKEW {
        Err("its `nbf` is in the future".into())
    } else {
        Ok(now - issued)
    }
}

fn objection(entry: &Issuer, token: &Token<'_>, audiences: &[String], age: f64) -> Option<String> {
    if !entry.algorithms.contains(&token.algorithm) {
        Some(format!("{} is not among the `algorithms`", token.algorithm))
    } else if !entry.audiences.iter().any(|wanted| audiences.contains(wanted)) {
        Some(format!("its `aud` ({}) has none of the `audiences`", quoted(&audiences.join(" "))))
    } else if entry.max_token_age.is_some_and(|most| age > most.as_secs_f64() + SKEW) {
        Some("it is older than `max_token_age`".into())
    } else {
        let unmet = entry.require.iter().find(|rule| !holds(rule, token))?;
        Some(format!("its `{}` is not as `require` asks", unmet.claim))
    }
}

fn holds(rule: &Requirement, token: &Token<'_>) -> bool {
    claims::values(&token.claims, &rule.claim).iter().any(|value| rule.any_of.contains(value))
}

fn role_under(rule: &RoleRule, token: &Token<'_>) -> Result<CallerRole, Refusal> {
    let Some(claim) = &rule.claim else { return Ok(rule.default.unwrap_or_default()) };
    let given = claims::values(&token.claims, claim).iter().filter_map(|value| rule.map.get(value).copied()).max();
    given.or(rule.default).ok_or_else(|| format!("its `{claim}` gives no role, and there is no `default_role`").into())
}

fn tenant_under(rule: &TenantRule, token: &Token<'_>) -> Result<Tenant, Refusal> {
    let (claim, map) = match rule {
        TenantRule::Fixed(tenant) => return Ok(tenant.clone()),
        TenantRule::Claim(claim, map) => (claim, map),
    };
    let value = claims::find(&token.claims, claim).and_then(Value::as_str);
    let value = value.ok_or_else(|| format!("it has no `{claim}` that is a string, to name its tenant"))?;
    match map {
        Some(map) => map
            .get(value)
            .cloned()
            .ok_or_else(|| format!("`namespace_map` does not list {}", quoted(value)))
            .map_err(Refusal::from),
        None => check_tenant(value).map(|()| Tenant(value.into())),
    }
}
