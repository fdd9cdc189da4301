//! Asking an issuer: its discovery document, and the JSON at the addresses that it names.

use std::time::Duration;

use flowstate_api::quoted;
use flowstate_tasks::{Endpoint, Unavailable, describe};
use http::{StatusCode, header};
use serde_json::Value;

const FETCH_TIME: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// The address under `key`, such as `jwks_uri`, in the discovery document of `issuer`. `remedy` is for one that lacks it.
pub(super) async fn discover(issuer: &str, key: &str, remedy: &str) -> Result<String, Unavailable> {
    let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let configuration = document(&url).await?;
    let named = configuration["issuer"].as_str().unwrap_or_default();
    if named != issuer {
        return Err(format!("{url} is about the issuer {}; write `issuer` exactly so", quoted(named)).into());
    }
    let is_as_safe = |found: &&str| {
        Endpoint::parse(found).is_ok() && (found.starts_with("https://") || !issuer.starts_with("https://"))
    };
    let found = configuration[key].as_str().filter(is_as_safe);
    found.map(str::to_owned).ok_or_else(|| format!("{url} has no usable `{key}`; {remedy}").into())
}

pub(super) async fn document(url: &str) -> Result<Value, Unavailable> {
    ask(url, None).await
}

/// The answer to a form. An OAuth error is an answer too, and has `error`.
pub(super) async fn post(url: &str, form: &[(&str, &str)]) -> Result<Value, Unavailable> {
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    ask(url, Some(body)).await
}

async fn ask(url: &str, form: Option<String>) -> Result<Value, Unavailable> {
    let read = async {
        let endpoint = Endpoint::parse(url).map_err(|error| error.to_string())?;
        let client = endpoint.client().await.map_err(|error| error.to_string())?;
        let is_form = form.is_some();
        let request = match form {
            Some(form) => client
                .post(endpoint.url().clone())
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form),
            None => client.get(endpoint.url().clone()),
        };
        let mut response = request.timeout(FETCH_TIME).send().await.map_err(|error| describe(&error.without_url()))?;
        let status = response.status();
        let is_oauth_error = is_form && status.is_client_error() && status != StatusCode::NOT_FOUND;
        if !status.is_success() && !is_oauth_error {
            return Err(format!("it answered {status}"));
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| describe(&error.without_url()))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_DOCUMENT_BYTES {
                return Err(format!("it is over {MAX_DOCUMENT_BYTES} bytes"));
            }
        }
        serde_json::from_slice(&bytes).map_err(|error| format!("it is not JSON: {error}"))
    };
    read.await.map_err(|cause| format!("cannot read {url}: {cause}")).map_err(Unavailable::from)
}
