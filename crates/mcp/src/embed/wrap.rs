//! An embedder's own tools, and wrappers around every tool and resource.

use serde::de::IgnoredAny;

use crate::embed::error::AnyError;
use crate::protocol::chain::Chain;
use crate::protocol::registry::Reading;
use crate::tools::Tool;
use crate::{Answer, Builder, Call, Declaration};

impl<Kind> Builder<Kind> {
    /// Adds a tool, in place of any other of its name. An error from `handler` becomes an [`Answer::error`].
    ///
    /// Each call has a thread of its own, inside the runtime, so the handler may block and its future need not be
    /// `Send`.
    ///
    /// ```
    /// use flowstate_mcp::{Answer, Call, Declaration, Server};
    /// use serde_json::{Value, json};
    ///
    /// let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    /// let count = Declaration::new("count_words", "Count the words in a text.", schema)?.read_only();
    /// let server = Server::builder("1.0.0").tool(count, async |call: Call| {
    ///     let arguments: Value = call.arguments()?;
    ///     let text = arguments["text"].as_str().ok_or("`text` must be a string")?;
    ///     Ok(Answer::json(json!({"words": text.split_whitespace().count()})))
    /// });
    /// # Ok::<(), flowstate_mcp::Error>(())
    /// ```
    pub fn tool(
        mut self,
        declaration: Declaration,
        handler: impl AsyncFn(Call) -> Result<Answer, AnyError> + Send + Sync + 'static,
    ) -> Self {
        let answer = async move |_: IgnoredAny, call| handler(call).await.map_err(|error| error.to_string().into());
        self.additions.tools.push(Tool::new(declaration, answer));
        self
    }

    /// Passes every call of every tool through `wrapper`, which may answer it itself or change the answer. Of several
    /// wrappers, the first is the outermost.
    ///
    /// ```
    /// use flowstate_mcp::{Answer, Call, Next, Server};
    ///
    /// let server = Server::builder("1.0.0").wrap_tools(async |call: Call, next: Next| match call.tool() {
    ///     "flowstate_terminate" => Answer::error("terminating is not allowed here; cancel the run"),
    ///     _ => next.run(call).await,
    /// });
    /// ```
    pub fn wrap_tools(mut self, wrapper: impl AsyncFn(Call, Next) -> Answer + Send + Sync + 'static) -> Self {
        self.additions.tool_wrappers.push(Chain::wrapper(async move |call, inner| wrapper(call, Next(inner)).await));
        self
    }

    /// Passes every read of a resource through `wrapper`, which gives its text. An error becomes a protocol error.
    /// Of several wrappers, the first is the outermost.
    ///
    /// ```
    /// use flowstate_mcp::{Read, Server, resources::MANUAL_URI};
    ///
    /// let server = Server::builder("1.0.0").wrap_resources(async |read: Read| {
    ///     let house_rules = if read.uri() == MANUAL_URI { "\n## House rules\n\nGive every task a timeout.\n" } else { "" };
    ///     Ok(read.text().await? + house_rules)
    /// });
    /// ```
    pub fn wrap_resources(
        mut self,
        wrapper: impl AsyncFn(Read) -> Result<String, AnyError> + Send + Sync + 'static,
    ) -> Self {
        let around =
            async move |uri, inner| wrapper(Read { uri, inner }).await.map_err(|error| error.to_string().into());
        self.additions.resource_wrappers.push(Chain::wrapper(around));
        self
    }
}

/// What lies inside a wrapper of tools: the remaining wrappers, and then the tool's handler.
#[must_use]
pub struct Next(Chain<Call, Answer>);

impl Next {
    /// Lets the call go on.
    pub async fn run(self, call: Call) -> Answer {
        self.0.run(call).await
    }
}

/// A read of a resource, as a wrapper sees it.
#[must_use]
pub struct Read {
    uri: String,
    inner: Chain<String, Reading>,
}

impl Read {
    /// Which resource is being read.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// Lets the read go on, and gives the resource's text.
    ///
    /// # Errors
    /// If an inner wrapper refuses.
    pub async fn text(self) -> Result<String, AnyError> {
        Ok(self.inner.run(self.uri).await?)
    }
}
