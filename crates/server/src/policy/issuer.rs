//! The entries under `issuers:`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use flowstate_backend::Tenant;
use flowstate_service::CallerRole;
use flowstate_tasks::secrets::check_tenant;
use flowstate_yaml::{Node, Reader, quote};

use super::fields::{Fields, checked, choice, duration, issuer_url, restriction, scalar, some, url, word};
use super::public::missing_owner_claims;
use crate::auth::ALGORITHMS;

const SHARED_KEYS: [&str; 6] = ["name", "kind", "issuer", "require", "role", "namespace"];
const OIDC_KEYS: [&str; 13] = [
    "audiences",
    "algorithms",
    "jwks_url",
    "max_token_age",
    "namespace_claim",
    "namespace_map",
    "role_claim",
    "role_map",
    "default_role",
    "client_id",
    "scopes",
    "sign_in_parameters",
    "resource_audience",
];
const MTLS_KEYS: [&str; 2] = ["client_ca_file", "subject_from"];

/// These keys may not be left blank. A blank one would look like a restriction, and restrict nothing.
const RESTRICTIONS: [&str; 9] = [
    "require",
    "namespace",
    "namespace_claim",
    "namespace_map",
    "algorithms",
    "max_token_age",
    "role_claim",
    "role_map",
    "default_role",
];

/// What a sign-in sends of its own accord.
const OWN_PARAMETERS: [&str; 7] =
    ["client_id", "scope", "response_type", "redirect_uri", "state", "code_challenge", "code_challenge_method"];

/// Which tokens of one issuer are admitted, and into which tenant.
#[derive(Clone, Debug)]
pub(crate) struct Issuer {
    pub(crate) name: String,
    pub(crate) issuer: String,
    pub(crate) audiences: Vec<String>,
    pub(crate) algorithms: Vec<&'static str>,
    pub(crate) jwks_url: Option<String>,
    pub(crate) max_token_age: Option<Duration>,
    pub(crate) require: Vec<Requirement>,
    pub(crate) tenant: TenantRule,
    pub(crate) roles: RoleRule,
    /// The public client that the console and `flow login` sign in as.
    pub(crate) client_id: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) sign_in_parameters: Vec<(String, String)>,
    /// What its tokens have in `aud` in place of the protected resource's URL.
    pub(crate) resource_audience: Option<String>,
}

/// A caller has the highest role that the claim gives, and else the default. With neither, they are refused.
#[derive(Clone, Debug)]
pub(crate) struct RoleRule {
    pub(crate) claim: Option<String>,
    /// From the claim's values.
    pub(crate) map: BTreeMap<String, CallerRole>,
    pub(crate) default: Option<CallerRole>,
}

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub(crate) claim: String,
    pub(crate) any_of: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum TenantRule {
    Fixed(Tenant),
    /// The claim's value is the tenant's name, or a key of the map.
    Claim(String, Option<BTreeMap<String, Tenant>>),
}

/// The entries of kind `oidc`, and the names of those of kind `mtls`.
pub(super) fn read_all(reader: &mut Reader, node: &Node, what: &str) -> Option<(Vec<Issuer>, Vec<String>)> {
    let keys = [SHARED_KEYS.as_slice(), &OIDC_KEYS, &MTLS_KEYS].concat();
    let mut oidc = Vec::<Issuer>::new();
    let mut mtls = Vec::new();
    let mut names = BTreeSet::new();
    let mut have_tenants = None;
    for node in reader.list(node, what)? {
        let Some(mut entry) = Fields::of(reader, node, "an issuer", &keys) else { continue };
        let name = entry.required("name", word).unwrap_or_default();
        if !name.is_empty() && !names.insert(name.clone()) {
            entry.refuse("name", format!("two issuers are named {}; rename one", quote(&name)));
        }
        let has_tenant = entry.has("namespace") || entry.has("namespace_claim");
        if *have_tenants.get_or_insert(has_tenant) != has_tenant {
            entry.reader.error(
                node.span,
                "either every issuer has `namespace` or `namespace_claim`, or none does; add one where it is missing",
            );
        }
        entry.optional("role", word);
        if entry.optional("kind", choice(&["oidc", "mtls"])) == Some("mtls") {
            check_mtls(&mut entry);
            mtls.push(name);
        } else if let Some(issuer) = read_oidc(&mut entry, name) {
            if oidc.iter().any(|earlier| earlier.issuer == issuer.issuer && earlier.jwks_url != issuer.jwks_url) {
                entry.refuse("issuer", "an earlier entry of this issuer has another `jwks_url`; make them the same");
            }
            oidc.push(issuer);
        }
    }
    Some((oidc, mtls))
}

fn read_oidc(entry: &mut Fields<'_, '_>, name: String) -> Option<Issuer> {
    MTLS_KEYS.iter().for_each(|key| entry.refuse(key, format!("`{key}` is for `kind: mtls`; remove it")));
    entry.refuse_blank(&RESTRICTIONS);
    let algorithms = entry.optional("algorithms", restriction(choice(&ALGORITHMS)));
    let issuer = Issuer {
        name,
        audiences: entry.required("audiences", some(word)).unwrap_or_default(),
        algorithms: algorithms.unwrap_or_else(|| ALGORITHMS.into()),
        jwks_url: entry.optional("jwks_url", url),
        max_token_age: entry.optional("max_token_age", token_age),
        require: entry.optional("require", restriction(requirement)).unwrap_or_default(),
        tenant: tenant_rule(entry),
        roles: role_rule(entry),
        client_id: entry.optional("client_id", scalar),
        scopes: entry.optional("scopes", restriction(word)).unwrap_or_default(),
        sign_in_parameters: entry.optional("sign_in_parameters", parameters).unwrap_or_default(),
        resource_audience: entry.optional("resource_audience", word),
        issuer: entry.required("issuer", issuer_url)?,
    };
    if issuer.resource_audience.as_ref().is_some_and(|audience| !issuer.audiences.contains(audience)) {
        entry.refuse("resource_audience", "`resource_audience` is not among the `audiences`; add it there too");
    }
    if issuer.client_id.is_none() {
        entry.refuse("sign_in_parameters", "`sign_in_parameters` needs the `client_id` to sign in as; add it");
    }
    if let Some(claims) = missing_owner_claims(&issuer) {
        let message = format!(
            "this issuer gives tokens to anybody with an account; say whose to accept with `require: [{{claim: {}, \
             any_of: [...]}}]`, or with `namespace_claim` and `namespace_map`. The claims that name an owner are {}",
            claims[0],
            claims.join(", ")
        );
        entry.refuse("issuer", message);
    }
    Some(issuer)
}

fn token_age(reader: &mut Reader, node: &Node, what: &str) -> Option<Duration> {
    let age = Some(duration(reader, node, what)?).filter(|age| !age.is_zero());
    let fault = || format!("{what} is zero; give an age such as 10m, or remove the key to accept any");
    checked(reader, node, age.ok_or_else(fault))
}

fn check_mtls(entry: &mut Fields<'_, '_>) {
    OIDC_KEYS.iter().for_each(|key| entry.refuse(key, format!("`kind: mtls` takes no `{key}`; remove it")));
    entry.refuse_blank(&["require", "namespace"]);
    entry.required("issuer", word);
    entry.required("client_ca_file", word);
    entry.required("subject_from", choice(&["uri_san", "dns_san", "email_san"]));
    entry.optional("namespace", tenant);
    if entry
        .optional("require", restriction(requirement))
        .is_some_and(|rules| rules.iter().any(|rule| rule.claim != "subject"))
    {
        entry.refuse("require", "the only claim of a certificate is `subject`; require that");
    }
}

fn requirement(reader: &mut Reader, node: &Node, what: &str) -> Option<Requirement> {
    let mut rule = Fields::of(reader, node, what, &["claim", "any_of"])?;
    let claim = rule.required("claim", word);
    let any_of = rule.required("any_of", some(scalar));
    if let Some(claim @ ("iss" | "exp" | "nbf" | "iat")) = claim.as_deref() {
        rule.refuse("claim", format!("`{claim}` is checked in every token, and cannot be required; remove this rule"));
    }
    Some(Requirement { claim: claim?, any_of: any_of? })
}

fn tenant_rule(entry: &mut Fields<'_, '_>) -> TenantRule {
    let fixed = entry.optional("namespace", tenant);
    let map = entry.optional("namespace_map", tenant_map);
    if !entry.has("namespace_claim") {
        entry.refuse("namespace_map", "`namespace_map` needs a `namespace_claim` whose values it maps; add one");
        return TenantRule::Fixed(fixed.unwrap_or_default());
    }
    entry.refuse("namespace", "`namespace` and `namespace_claim` both name the tenant; keep one");
    TenantRule::Claim(entry.optional("namespace_claim", word).unwrap_or_default(), map)
}

fn role_rule(entry: &mut Fields<'_, '_>) -> RoleRule {
    let claim = entry.optional("role_claim", word);
    if !entry.has("role_claim") {
        entry.refuse("role_map", "`role_map` needs a `role_claim` whose values it maps; add one");
    }
    let map = entry.optional("role_map", |reader, node, what| {
        let pairs = reader.pairs(node, what)?.iter();
        Some(pairs.filter_map(|pair| Some((pair.key.clone(), role(reader, &pair.value, "a role")?))).collect())
    });
    let by_name = || CallerRole::ALL.into_iter().map(|role| (role.to_string(), role)).collect();
    let default = entry.optional("default_role", role).or(claim.is_none().then_some(CallerRole::Author));
    RoleRule { claim, map: map.unwrap_or_else(by_name), default }
}

fn role(reader: &mut Reader, node: &Node, what: &str) -> Option<CallerRole> {
    let role = word(reader, node, what)?.parse::<CallerRole>();
    checked(reader, node, role)
}

fn parameters(reader: &mut Reader, node: &Node, what: &str) -> Option<Vec<(String, String)>> {
    let pairs = reader.pairs(node, what)?.iter().filter_map(|pair| {
        if OWN_PARAMETERS.contains(&pair.key.as_str()) {
            reader.error(pair.key_span, format!("a sign-in sets `{}` itself; remove it", pair.key));
        }
        Some((pair.key.clone(), scalar(reader, &pair.value, "a parameter")?))
    });
    Some(pairs.collect())
}

fn tenant(reader: &mut Reader, node: &Node, what: &str) -> Option<Tenant> {
    let name = scalar(reader, node, what)?;
    checked(reader, node, check_tenant(&name)).map(|()| Tenant(name))
}

fn tenant_map(reader: &mut Reader, node: &Node, what: &str) -> Option<BTreeMap<String, Tenant>> {
    let pairs = reader.pairs(node, what)?;
    if pairs.is_empty() {
        reader.error(node.span, format!("{what} is empty, so it refuses every token; map a value, or remove the key"));
    }
    Some(pairs.iter().filter_map(|pair| Some((pair.key.clone(), tenant(reader, &pair.value, "a tenant")?))).collect())
}
