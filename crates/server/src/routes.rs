//! What a server has on its port, and behind which checks.

use axum::Router;

use crate::{Authenticator, Console, Guard, Services, Webhooks, health, rpc};

/// The routes of a Flowstate server.
pub struct Routes {
    services: Services,
    authenticator: Authenticator,
    /// The routes that check their callers themselves.
    unguarded: Router,
    mounted: Router,
}

impl Routes {
    /// The RPCs for those whom `authenticator` admits, and `/healthz` and `/readyz` for anybody.
    pub fn new(services: Services, authenticator: Authenticator) -> Self {
        Self { services, authenticator, unguarded: Router::new(), mounted: Router::new() }
    }

    /// Also takes deliveries under `/webhooks/`.
    pub fn with_webhooks(self, webhooks: Webhooks) -> Self {
        Self { unguarded: self.unguarded.merge(webhooks.routes(self.services.clone())), ..self }
    }

    /// Also serves the console and the gates' pages.
    pub fn with_console(self, console: Console) -> Self {
        Self { unguarded: self.unguarded.merge(console.routes()), ..self }
    }

    /// Also serves `router`, which has no fallback. It is open to all unless [`Authenticator::protect`] made it.
    pub fn mount(self, router: Router) -> Self {
        Self { mounted: self.mounted.merge(router), ..self }
    }

    /// All of them, for a [`Listener`](crate::Listener) to serve.
    pub fn into_router(self) -> Router {
        let Self { services, authenticator, unguarded, mounted } = self;
        let rpcs = authenticator.protect(rpc::routes(services.clone()));
        let router = health::routes(services.backend()).merge(mounted).fallback_service(rpcs);
        let router = if authenticator.is_anonymous() { Guard::Loopback.protect(router) } else { router };
        // A webhook's delivery and a gate's link are signed, and may come through a tunnel with a public host name.
        unguarded.fallback_service(router)
    }
}
