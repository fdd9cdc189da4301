//! What needs a real Temporal.

mod agreement;
mod limits;
mod objects;
mod records;
mod segments;
mod workers;

mod contract {
    use std::sync::Arc;

    use flowstate_backend::Backend;
    use flowstate_tasks::Tasks;
    use flowstate_temporal::Layout;

    use crate::site::{Site, Working, options};

    async fn fresh(tasks: Tasks) -> (Arc<dyn Backend>, (Working, Site)) {
        let site = Site::new().await;
        (site.cluster(Layout::default()), (Working::start(&site.connection, options(tasks)).await, site))
    }

    flowstate_contract::backend_contract!(
        #[ignore = "needs Temporal; .ci/run starts it"]
        fresh
    );
}
