//! Reads an `--auth-policy` file, for every command that takes one.

mod federation;
mod fields;
mod issuer;
mod public;

use std::collections::{BTreeMap, BTreeSet};

use flowstate_backend::Tenant;
use flowstate_runtime::AUTH_POLICY_KEYS;
use flowstate_tasks::TenantLimits;
use flowstate_tasks::secrets::Access;
use flowstate_yaml::{Node, Options, Problems, Reader};

use self::fields::{Fields, word};
pub(crate) use self::issuer::{Issuer, Requirement, RoleRule, TenantRule};

/// Whose tokens a server accepts, and who may read which secret.
#[derive(Clone, Debug, Default)]
pub struct AuthPolicy {
    /// The rules under `secrets:`, if the file has that section.
    pub secrets: Option<Access>,
    /// The entries of kind `oidc`, in written order.
    pub(crate) issuers: Vec<Issuer>,
    /// The names of the entries of kind `mtls`.
    pub(crate) mtls: Vec<String>,
    /// The section `tenancy:`, if the file has it.
    pub tenancy: Option<Namespaces>,
    /// The section `limits:`.
    pub limits: TenantLimits,
    has_federation: bool,
}

/// The Temporal namespaces that hold tenants' runs.
#[derive(Clone, Debug, Default)]
pub struct Namespaces {
    /// That of each tenant which is listed.
    pub listed: BTreeMap<Tenant, String>,
    /// That of the others.
    pub default: Option<String>,
}

impl Namespaces {
    pub(crate) fn served(&self) -> Tenancy {
        if self.default.is_some() || self.listed.is_empty() {
            return Tenancy::All;
        }
        Tenancy::Only(self.listed.keys().cloned().collect())
    }
}

/// The tenants that `tenancy:` gives a place for their runs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Tenancy {
    All,
    Only(BTreeSet<Tenant>),
}

impl AuthPolicy {
    /// The only one of the [warnings](Self::warnings) that does not apply to a server on Temporal.
    pub const ONE_STORE: &str = "`tenancy:` in the auth policy names Temporal namespaces, but all tenants share the \
                                 embedded store; it only decides which tenants are served";

    /// Reads a policy file. Only a server needs `issuers:`.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        flowstate_yaml::read(bytes, Options { aliases: true }, |reader, root| {
            let Some(mut file) = Fields::of(reader, root, "the auth policy", &AUTH_POLICY_KEYS) else {
                return Self::default();
            };
            file.refuse_blank(&["tenancy"]);
            let (issuers, mtls) = file.optional("issuers", issuer::read_all).unwrap_or_default();
            Self {
                issuers,
                mtls,
                tenancy: file.optional("tenancy", read_tenancy),
                has_federation: file.optional("federation", federation::check).is_some(),
                limits: file
                    .written("limits")
                    .map(|section| TenantLimits::read(file.reader, section))
                    .unwrap_or_default(),
                secrets: file.written("secrets").map(|section| Access::read(reader, section)),
            }
        })
    }

    /// Whether it names anybody whose JWTs to accept.
    pub fn has_issuers(&self) -> bool {
        !self.issuers.is_empty()
    }

    /// The entries of `issuer` that can admit a token for the protected `resource`.
    pub(crate) fn entries_for(&self, issuer: &str, resource: &str) -> impl Iterator<Item = &Issuer> {
        let serves = move |entry: &Issuer| {
            entry.resource_audience.is_some() || entry.audiences.iter().any(|own| own == resource)
        };
        self.issuers.iter().filter(move |entry| entry.issuer == issuer && serves(entry))
    }

    /// What a server should say at start about the parts of the file that it cannot act on.
    pub fn warnings(&self) -> impl Iterator<Item = &'static str> {
        let federation =
            "this build cannot act on `federation:` in the auth policy, so a step with `credential:` fails";
        self.has_federation.then_some(federation).into_iter().chain(self.tenancy.as_ref().map(|_| Self::ONE_STORE))
    }
}

fn read_tenancy(reader: &mut Reader, node: &Node, what: &str) -> Option<Namespaces> {
    let mut fields = Fields::of(reader, node, what, &["temporal", "default"])?;
    fields.refuse_blank(&["temporal", "default"]);
    if node.as_map().is_some_and(<[_]>::is_empty) {
        fields.reader.error(node.span, "`tenancy` is empty; list tenants under `temporal`, or remove it to serve all");
    }
    let listed = fields.optional("temporal", |reader, node, what| {
        if node.as_map().is_some_and(<[_]>::is_empty) {
            reader.error(node.span, format!("{what} is empty; list the tenants to serve, or remove the key"));
        }
        let pairs = reader.pairs(node, what)?.iter().map(|pair| {
            let namespace = word(reader, &pair.value, "a Temporal namespace").unwrap_or_default();
            if let Some(Err(fault)) = (!pair.key.is_empty()).then(|| flowstate_tasks::secrets::check_tenant(&pair.key))
            {
                reader.error(pair.key_span, fault);
            }
            (Tenant(pair.key.clone()), namespace)
        });
        Some(pairs.collect())
    });
    Some(Namespaces { listed: listed.unwrap_or_default(), default: fields.optional("default", word) })
}
