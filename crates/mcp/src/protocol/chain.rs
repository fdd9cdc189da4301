//! Handlers, and the wrappers around them.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

/// A handler with the wrappers that it has so far. Its future stays on the thread of its call.
pub(crate) struct Chain<In, Out>(Arc<dyn Fn(In) -> LocalBoxFuture<'static, Out> + Send + Sync>);

/// Puts a chain inside one more wrapper.
pub(crate) type Wrapper<In, Out> = Box<dyn Fn(Chain<In, Out>) -> Chain<In, Out> + Send + Sync>;

impl<In: 'static, Out: 'static> Chain<In, Out> {
    pub(crate) fn new(handler: impl AsyncFn(In) -> Out + Send + Sync + 'static) -> Self {
        let handler = Arc::new(handler);
        Self(Arc::new(move |input| {
            let handler = handler.clone();
            Box::pin(async move { handler(input).await })
        }))
    }

    pub(crate) fn wrapper(around: impl AsyncFn(In, Self) -> Out + Send + Sync + 'static) -> Wrapper<In, Out> {
        let around = Arc::new(around);
        Box::new(move |inner| {
            let around = around.clone();
            Self::new(async move |input| around(input, inner.clone()).await)
        })
    }

    /// The first wrapper is the outermost.
    pub(crate) fn inside(self, wrappers: &[Wrapper<In, Out>]) -> Self {
        wrappers.iter().rev().fold(self, |inner, wrap| wrap(inner))
    }

    pub(crate) async fn run(&self, input: In) -> Out {
        (self.0)(input).await
    }
}

impl<In, Out> Clone for Chain<In, Out> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
