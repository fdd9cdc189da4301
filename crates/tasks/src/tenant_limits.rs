//! The `limits:` section of an auth policy: how much of a server each tenant may use.

use std::collections::BTreeMap;

use flowstate_yaml::{Node, Reader};

use crate::secrets::check_tenant;

const KEYS: [&str; 2] = ["open_runs", "requests_per_minute"];
/// Starting a run counts up to this many rows.
const MAX_OPEN_RUNS: u32 = 100_000;
const MAX_REQUESTS: u32 = 100_000_000;

/// What one tenant may use. `None` is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct TenantLimit {
    /// Runs that have not ended, with those that wait.
    pub open_runs: Option<u32>,
    /// Requests with a token, to one server.
    pub requests_per_minute: Option<u32>,
}

/// The limits of every tenant.
#[derive(Clone, Debug, Default)]
pub struct TenantLimits {
    default: TenantLimit,
    tenants: BTreeMap<String, TenantLimit>,
}

impl TenantLimits {
    /// Reads the value of `limits:`.
    pub fn read(reader: &mut Reader, section: &Node) -> Self {
        let Some(keys) = reader.mapping(section, "`limits`", &["default", "tenants"]) else { return Self::default() };
        let default = keys.present("default").map(|node| read_limit(reader, node)).unwrap_or_default();
        let pairs = keys.present("tenants").and_then(|node| reader.pairs(node, "`tenants`")).unwrap_or_default();
        let tenants = pairs.iter().map(|pair| {
            if let Err(fault) = check_tenant(&pair.key) {
                reader.error(pair.key_span, fault);
            }
            (pair.key.clone(), read_limit(reader, &pair.value))
        });
        Self { default, tenants: tenants.collect() }
    }

    /// The tenant's own limits, and the default for each that it lacks.
    pub fn of(&self, tenant: &str) -> TenantLimit {
        let own = self.tenants.get(tenant).copied().unwrap_or_default();
        TenantLimit {
            open_runs: own.open_runs.or(self.default.open_runs),
            requests_per_minute: own.requests_per_minute.or(self.default.requests_per_minute),
        }
    }
}

fn read_limit(reader: &mut Reader, node: &Node) -> TenantLimit {
    let Some(keys) = reader.mapping(node, "a tenant's limits", &KEYS) else { return TenantLimit::default() };
    let mut number = |key: &str, max| reader.int(keys.get(key)?, &format!("`{key}`"), 1, max);
    TenantLimit {
        open_runs: number("open_runs", MAX_OPEN_RUNS),
        requests_per_minute: number("requests_per_minute", MAX_REQUESTS),
    }
}
