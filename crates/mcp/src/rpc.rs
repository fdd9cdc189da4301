//! The RPCs of `flowstate.v1.WorkflowService`, each of which is one tool.

use flowstate_api::descriptor::{self, Method};

use crate::card;

/// One RPC of the service.
#[derive(Clone, Copy)]
pub struct Rpc(pub(crate) &'static Method);

impl Rpc {
    /// Every RPC, in the order of the schema.
    pub fn all() -> impl Iterator<Item = Self> {
        descriptor::methods().iter().map(Self)
    }

    /// The RPC of this name, such as `GetCatalog`.
    pub fn named(name: &str) -> Option<Self> {
        descriptor::method(name).map(Self)
    }

    /// Such as `GetCatalog`.
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// Such as `flowstate_get_catalog`.
    pub fn tool_name(self) -> String {
        let mut name = String::from("flowstate");
        for letter in self.name().chars() {
            if letter.is_ascii_uppercase() {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }

    /// Its whole comment in the schema, which is written for a model.
    pub fn description(self) -> &'static str {
        &self.0.comment
    }

    /// Whether a process can answer it with no store and no deployment.
    pub fn is_local(self) -> bool {
        matches!(self.name(), "Validate" | "Compile" | "GetCatalog")
    }

    /// The URI of the view in which a host shows its answer. Only `Get` has one, the [card].
    pub fn view(self) -> Option<&'static str> {
        (self.name() == "Get").then_some(card::URI)
    }
}

impl std::fmt::Debug for Rpc {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Rpc").field(&self.name()).finish()
    }
}
