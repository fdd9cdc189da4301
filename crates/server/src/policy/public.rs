//! Issuers that give tokens to anybody, and the claims by which a policy can tell its own people from strangers.

use url::Url;

use super::issuer::{Issuer, TenantRule};

/// The claims of each host's tokens that a stranger cannot choose. The first is the one that an error suggests.
///
/// Others only seem to name an owner. Anybody can make a branch `main` (`ref`) or call a public reusable workflow
/// (`job_workflow_ref`), and a stranger's workflow has you as its `actor` once you comment on one of their issues.
const OWNER_CLAIMS: [(&str, &[&str]); 13] = [
    ("accounts.google.com", &["hd", "email", "sub"]),
    ("agent.buildkite.com", &["organization_slug", "organization_id", "pipeline_id", "sub"]),
    ("app.eu.terraform.io", TERRAFORM),
    ("app.terraform.io", TERRAFORM),
    ("appleid.apple.com", &["sub", "email"]),
    ("facebook.com", &["sub"]),
    ("gitlab.com", &["namespace_path", "namespace_id", "project_path", "project_id", "groups_direct", "sub"]),
    ("huggingface.co", &["sub"]),
    ("login.live.com", MICROSOFT_USER),
    ("login.salesforce.com", &["sub"]),
    ("slack.com", &["https://slack.com/team_id", "sub"]),
    (GITHUB, GITHUB_OWNER),
    (VERCEL, &["owner", "owner_id", "project_id", "sub"]),
];

const GITHUB: &str = "token.actions.githubusercontent.com";
const GITHUB_OWNER: &[&str] = &[
    "repository_owner",
    "repository_owner_id",
    "repository",
    "repository_id",
    "enterprise",
    "enterprise_id",
    "workflow_ref",
    "sub",
];

const VERCEL: &str = "oidc.vercel.com";

const TERRAFORM: &[&str] = &[
    "terraform_organization_name",
    "terraform_organization_id",
    "terraform_project_id",
    "terraform_workspace_id",
    "terraform_full_workspace",
    "sub",
];

const MICROSOFT_HOSTS: [&str; 3] = ["login.microsoftonline.com", "login.windows.net", "sts.windows.net"];
/// Not `email` or `preferred_username`, which the administrator of any directory can set.
const MICROSOFT_USER: &[&str] = &["oid", "sub"];
const MICROSOFT_DIRECTORY: &[&str] = &["tid", "oid", "sub"];
/// The one directory that holds every personal Microsoft account.
const MICROSOFT_CONSUMERS: &str = "9188040d-6c67-4c5b-b112-36a304b66dad";

/// If `entry` would admit anybody with an account at its issuer, the claims that could narrow that.
pub(super) fn missing_owner_claims(entry: &Issuer) -> Option<&'static [&'static str]> {
    let claims = owner_claims(&Url::parse(&entry.issuer).ok()?)?;
    let names_owner = |claim: &String| claims.contains(&claim.as_str());
    let is_required = entry.require.iter().any(|rule| {
        names_owner(&rule.claim) && !rule.any_of.iter().any(|value| value.eq_ignore_ascii_case(MICROSOFT_CONSUMERS))
    });
    // Without a map, a stranger would be admitted into a tenant of their own.
    let is_mapped = matches!(&entry.tenant, TenantRule::Claim(claim, Some(_)) if names_owner(claim));
    (!is_required && !is_mapped).then_some(claims)
}

fn owner_claims(issuer: &Url) -> Option<&'static [&'static str]> {
    let host = issuer.host_str()?.trim_end_matches('.');
    let host = host.strip_prefix("www.").unwrap_or(host);
    let account = issuer.path_segments()?.next().unwrap_or_default().to_ascii_lowercase();
    if MICROSOFT_HOSTS.contains(&host) {
        return match account.as_str() {
            "consumers" | MICROSOFT_CONSUMERS => Some(MICROSOFT_USER),
            "" | "common" | "organizations" | "%7btenantid%7d" => Some(MICROSOFT_DIRECTORY),
            _ => None,
        };
    }
    // These two give an enterprise or a team an issuer of its own, under a path.
    if [GITHUB, VERCEL].contains(&host) && !account.is_empty() {
        return None;
    }
    OWNER_CLAIMS.iter().find(|(public, _)| *public == host).map(|(_, claims)| *claims)
}
