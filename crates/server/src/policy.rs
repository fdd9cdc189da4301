//! Reads an `--auth-policy` file.

use flowstate_tasks::secrets::Access;
use flowstate_yaml::{Options, Problems};

/// Whose tokens a server accepts, and who may read which secret.
#[derive(Clone, Debug, Default)]
pub struct AuthPolicy {
    /// The rules under `secrets:`, if the file has that section.
    pub secrets: Option<Access>,
}

impl AuthPolicy {
    /// Reads a policy file.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        flowstate_yaml::read(bytes, Options { aliases: true }, |reader, root| {
            let keys = reader.mapping(root, "the auth policy", &["issuers", "tenancy", "secrets", "federation"]);
            Self { secrets: keys.and_then(|keys| keys.get("secrets")).map(|section| Access::read(reader, section)) }
        })
    }
}
