//! The tokens of `flow token`, by which a server knows its callers with no identity provider. Only digests are kept.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use flowstate_api::Refusal;
use flowstate_cel::Timestamp;
use flowstate_engine::Identity;
use flowstate_service::CallerRole;
use flowstate_tasks::secrets::check_tenant;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value, value};

use crate::files::{Files, TOKENS};
use crate::{Config, Editor, Error, Parsed, check_name, random_key, replace_file, toml_text};

/// What every token starts with. No JWT does.
pub const TOKEN_PREFIX: &str = "flow_";
const ISSUER: &str = "flowstate:token";

/// With [`MAX_CLAIM_BYTES`], this keeps the file under the size that is read.
const MAX_TOKENS: usize = 400;
const MAX_CLAIM_BYTES: usize = 2048;
const LONGEST_LIFE: Duration = Duration::from_hours(24 * 3650);

/// Every token, by the name of its holder.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TeamTokens {
    /// In the order of their names.
    pub tokens: BTreeMap<String, TeamToken>,
}

/// What a token says of its holder.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TeamToken {
    sha256: String,
    /// What they may do.
    pub role: Parsed<CallerRole>,
    /// Empty for the default one.
    #[serde(default)]
    pub tenant: String,
    /// When it stops working.
    pub expires: Parsed<Timestamp>,
    /// What policies can ask about them.
    #[serde(default)]
    pub claims: BTreeMap<String, Claim>,
}

/// A claim's value.
#[derive(Deserialize, Serialize)]
#[serde(untagged)]
pub enum Claim {
    /// Such as a department.
    Text(String),
    /// Such as groups.
    List(Vec<String>),
}

/// A token as the operator asks for it.
pub struct NewToken {
    /// Its holder, who is the subject.
    pub name: String,
    /// What they may do.
    pub role: CallerRole,
    /// Empty for the default one.
    pub tenant: String,
    /// How long it works.
    pub life: Duration,
    /// What policies can ask about them.
    pub claims: BTreeMap<String, Claim>,
}

impl TeamToken {
    /// Whether its time has passed.
    pub fn has_expired(&self) -> bool {
        self.expires.0 <= SystemTime::now().into()
    }
}

/// The file of tokens, for a server. It is read for each request, so a revoked token stops working at once.
pub struct TokenFile {
    path: PathBuf,
    /// The last text that was read, and its tokens.
    last: Mutex<(String, Arc<TeamTokens>)>,
}

impl TokenFile {
    /// Its tokens, as they are now.
    pub fn read(&self) -> Result<Arc<TeamTokens>, Error> {
        let text = self.text()?;
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if last.0 != text {
            let tokens = self.parse(&text)?;
            *last = (text, Arc::new(tokens));
        }
        Ok(last.1.clone())
    }

    fn text(&self) -> Result<String, Error> {
        Files::default().text_if_any("the file of tokens", &self.path)
    }

    fn parse(&self, text: &str) -> Result<TeamTokens, Error> {
        let tokens: TeamTokens = toml::from_str(text).map_err(|error| self.damaged(error.message()))?;
        for token in tokens.tokens.values().filter(|token| !token.tenant.is_empty()) {
            check_tenant(&token.tenant).map_err(|fault| self.damaged(&fault.0))?;
        }
        Ok(tokens)
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::Unusable(format!("{}: {cause}; mend it, or delete it and create the tokens again", self.path.display()))
    }
}

impl TeamTokens {
    /// Who holds the token `text`, and their role.
    pub fn holder(&self, text: &str) -> Result<(Identity, CallerRole), Refusal> {
        // A token is random, so comparing its digest tells nothing by its time.
        let digest = digest(text);
        let found = self.tokens.iter().find(|(_, token)| token.sha256 == digest);
        let (name, token) = found.ok_or("no such token was created here, or it was revoked")?;
        if token.has_expired() {
            return Err(format!("the token of {name} expired at {}", token.expires.0).into());
        }
        let mut identity = Identity {
            subject: name.clone(),
            issuer: ISSUER.into(),
            namespace: token.tenant.clone(),
            ..Identity::default()
        };
        for (name, claim) in &token.claims {
            match claim {
                Claim::Text(text) => identity.claims.insert(name.clone(), text.clone()),
                Claim::List(items) => identity.json_claims.insert(name.clone(), serde_json::json!(items).to_string()),
            };
        }
        Ok((identity, token.role.0))
    }
}

fn digest(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

impl Config {
    /// The file of tokens beside it, which need not exist.
    pub fn token_file(&self) -> TokenFile {
        TokenFile { path: self.beside(TOKENS), last: Mutex::default() }
    }
}

impl Editor {
    /// Creates a token at once, and gives it with the time that it expires. It cannot be had again.
    pub fn create_token(&self, new: NewToken) -> Result<(String, Timestamp), Error> {
        let NewToken { name, role, tenant, life, claims } = new;
        check_name("a token", &name)?;
        if life > LONGEST_LIFE {
            return Err(Error::Unusable("a token lasts for at most 3650d; give a shorter time".into()));
        }
        let claim = |(name, claim): (String, Claim)| match claim {
            Claim::Text(text) => (name, Value::from(text)),
            Claim::List(items) => (name, Array::from_iter(items).into()),
        };
        let claims = InlineTable::from_iter(claims.into_iter().map(claim));
        if claims.to_string().len() > MAX_CLAIM_BYTES {
            return Err(Error::Unusable(format!(
                "a token's claims may have {MAX_CLAIM_BYTES} bytes in all; give fewer"
            )));
        }
        let seconds = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + life).as_secs();
        let expires = Timestamp::from(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        let token = format!("{TOKEN_PREFIX}{}", hex::encode(random_key()));

        let mut written = Table::from_iter([("role", role.as_str()), ("expires", &expires.to_string())]);
        written.extend((!tenant.is_empty()).then_some(("tenant", tenant)));
        written.extend((!claims.is_empty()).then_some(("claims", claims)));
        written.insert("sha256", value(digest(&token)));
        self.edit_tokens(|old, all| match old.tokens.get(&name) {
            Some(old) if !old.has_expired() => {
                Err(Error::Unusable(format!("{name} has a token; to replace it, first run `flow token revoke {name}`")))
            }
            None if old.tokens.len() >= MAX_TOKENS => {
                Err(Error::Unusable(format!("there may be {MAX_TOKENS} tokens; revoke one, or use an OIDC issuer")))
            }
            _ => {
                all.insert(&name, Item::Table(written));
                Ok((token, expires))
            }
        })
    }

    /// Revokes a token at once.
    pub fn revoke_token(&self, name: &str) -> Result<(), Error> {
        // What was given is not quoted, since it may be the token itself.
        let missing = || Error::Unusable("no token has that name; `flow token list` shows the names".into());
        self.edit_tokens(|_, all| all.remove(name).map(drop).ok_or_else(missing))
    }

    fn edit_tokens<T>(
        &self,
        edit: impl FnOnce(&TeamTokens, &mut dyn toml_edit::TableLike) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let file = self.config().token_file();
        let text = file.text()?;
        let old = file.parse(&text)?;
        let mut document = text.parse::<DocumentMut>().map_err(|error| file.damaged(error.message()))?;
        let all = toml_text::table(document.as_table_mut(), "tokens");
        let answer = edit(&old, all.ok_or_else(|| file.damaged("`tokens` is not a table"))?)?;
        replace_file(&file.path, toml_text::written_like(&document, &text)).map(|()| answer)
    }
}
