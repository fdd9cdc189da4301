//! The flags that the commands which serve MCP share.

use std::time::Duration;

use clap::Args;
use flowstate_mcp::{Builder, MAX_RESULT_BYTES, MIN_RESULT_BYTES};
use flowstate_server::{AuthPolicy, McpLimits, ProtectedResource, ResourceUrl};

use super::{positive_duration, text_or};
use crate::failure::{Failure, Outcome};

const MAX_REQUEST_BYTES: usize = 16 << 20;
/// Of sessions, and of one session's requests.
const MAX_COUNT: usize = 65_536;

#[derive(Args)]
pub(crate) struct ToolFlags {
    /// End a call that runs tests, with no verdict, after this long
    #[arg(long, value_name = "DURATION", default_value = "50s", value_parser = positive_duration)]
    test_timeout: Duration,

    /// Reduce any answer that is larger than this
    #[arg(long, value_name = "BYTES", default_value_t = MAX_RESULT_BYTES)]
    #[arg(value_parser = within::<MIN_RESULT_BYTES, MAX_RESULT_BYTES>)]
    max_result_bytes: usize,
}

impl ToolFlags {
    pub(crate) fn apply<Kind>(&self, tools: Builder<Kind>) -> Builder<Kind> {
        tools.test_timeout(self.test_timeout).max_result_bytes(self.max_result_bytes)
    }
}

#[derive(Args)]
pub(crate) struct EndpointFlags {
    /// Refuse a request that is larger than this
    #[arg(long, value_name = "BYTES", default_value_t = McpLimits::DEFAULT.request_bytes)]
    #[arg(value_parser = within::<1, MAX_REQUEST_BYTES>)]
    max_request_bytes: usize,

    /// How many sessions may be open
    #[arg(long, value_name = "N", default_value_t = McpLimits::DEFAULT.sessions)]
    #[arg(value_parser = within::<1, MAX_COUNT>)]
    max_sessions: usize,

    /// How many requests may be in flight in one session, or from one caller outside any
    #[arg(long, value_name = "N", default_value_t = McpLimits::DEFAULT.session_requests)]
    #[arg(value_parser = within::<1, MAX_COUNT>)]
    max_session_requests: usize,
}

impl EndpointFlags {
    pub(crate) fn limits(&self) -> McpLimits {
        McpLimits {
            request_bytes: self.max_request_bytes,
            sessions: self.max_sessions,
            session_requests: self.max_session_requests,
            ..McpLimits::DEFAULT
        }
    }
}

#[derive(Args)]
pub(crate) struct ResourceFlags {
    /// The MCP endpoint's public URL, and the audience of its tokens [env: FLOWSTATE_PROTECTED_RESOURCE]
    #[arg(long, value_name = "URL")]
    protected_resource: Option<String>,

    /// An issuer in the auth policy, where hosts are told to get a token; repeat for more
    #[arg(long, value_name = "URL")]
    authorization_server: Vec<String>,
}

impl ResourceFlags {
    /// The resource, if one is named.
    pub(crate) fn load(&self, policy: Option<&AuthPolicy>) -> Outcome<Option<ProtectedResource>> {
        let loaded = match (text_or(self.protected_resource.as_ref(), "FLOWSTATE_PROTECTED_RESOURCE")?, policy) {
            (None, _) if self.authorization_server.is_empty() => return Ok(None),
            (None, _) => {
                Err("--authorization-server needs --protected-resource, the URL that its tokens are for".into())
            }
            (Some(_), None) => Err("this server checks no tokens, so it protects no resource; leave out \
                                    --protected-resource and FLOWSTATE_PROTECTED_RESOURCE"
                .into()),
            (Some(text), Some(policy)) => match text.parse::<ResourceUrl>() {
                Ok(url) => Ok(ProtectedResource::new(url, self.authorization_server.clone(), policy)?),
                Err(fault) => Err(format!("--protected-resource cannot be used: {fault}")),
            },
        };
        loaded.map(Some).map_err(Failure::new)
    }
}

pub(super) fn within<const LEAST: usize, const MOST: usize>(text: &str) -> Result<usize, String> {
    let number = text.parse().ok().filter(|number| (LEAST..=MOST).contains(number));
    number.ok_or_else(|| format!("write a whole number from {LEAST} to {MOST}"))
}
