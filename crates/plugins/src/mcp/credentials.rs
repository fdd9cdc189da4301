//! Tells the credentials in a server's entry from its other settings.
//!
//! A credential is scrubbed from results. A setting must not be: with `PROJECT_KEY=WAREHOUSE`, the ticket
//! `WAREHOUSE-42` has to come back whole.

use std::path::Path;

use flowstate_tasks::{Scrubber, Secret};
use percent_encoding::percent_decode_str;
use reqwest::Url;

/// A shorter value would match by chance.
const MIN_CREDENTIAL_BYTES: usize = 8;

/// Random-looking text, and hex, of at least these lengths counts as a credential whatever the setting is called.
const MIN_RANDOM_BYTES: usize = 20;
const MIN_HEX_BYTES: usize = 32;

/// A name means a credential if one of its words is one of these, or ends in one of [`CREDENTIAL_ENDINGS`].
const CREDENTIAL_WORDS: &str = "AUTH AUTHENTICATION AUTHORIZATION BEARER COOKIE COOKIES CREDENTIAL CREDENTIALS CREDS \
                                JWT KEYS OAUTH PASS PASSCODE PASSPHRASE PAT PW PWD SECRETS SIG SIGNATURE TOKENS";
const CREDENTIAL_ENDINGS: &str = "KEY PASSWD PASSWORD SECRET TOKEN";

/// One of these words before `KEY` makes the setting an identifier and not a credential, as in `ISSUE_KEY`.
const KEY_OWNERS: &str = "BOARD CACHE COMPONENT FOREIGN IDEMPOTENCY ISSUE OBJECT ORGANIZATION PARTITION PRIMARY \
                          PROJECT PUBLIC QUEUE REPO REPOSITORY ROUTING SORT SPACE TEAM";

/// A name that ends in one of these says where or what something is, as `TOKEN_URL` and `AUTH_MODE` do.
const SETTING_ENDINGS: &str = "ACCOUNT ALGORITHM AUDIENCE BRANCH BUCKET CHANNEL COMMIT DATABASE DIGEST DIR DIRECTORY \
                               DOMAIN EMAIL ENDPOINT FILE FOLDER HOST ID IDS ISSUER METHOD MODE MODEL NAME NAMESPACE \
                               ORG PATH PREFIX PROJECT PROVIDER REALM REGION REV REVISION SCHEME SCOPE SCOPES SERVER \
                               SHA SHEET SOCK SPREADSHEET TENANT TTL TYPE URI URL USER USERNAME VERSION WORKSPACE";

/// How the tokens of well-known services start.
const TOKEN_STARTS: &str = "AIza AKIA eyJ gho_ ghp_ ghs_ ghu_ github_pat_ glpat- hf_ hvs. lin_api_ npm_ ntn_ rk_live_ \
                            sk- sk_live_ sk_test_ whsec_ xapp- xoxb- xoxp-";

/// Adds to `scrubber` each credential in the variable or header `name`: its value, or parts of it.
pub(super) fn add_setting(name: &str, value: &str, scrubber: &mut Scrubber) {
    add_if_credential(name, value, scrubber);
    add_url(value, scrubber);
    if let Ok(serde_json::Value::Object(members)) = serde_json::from_str(value) {
        for (name, text) in members.iter().filter_map(|(name, member)| Some((name, member.as_str()?))) {
            add_if_credential(name, text, scrubber);
        }
    }
    // A connection string, or cookies.
    for (name, text) in value.split([';', ' ']).filter_map(|part| part.split_once('=')) {
        if !name.contains('/') && name.len() < MIN_RANDOM_BYTES {
            add_if_credential(name, text, scrubber);
        }
    }
}

/// If `text` is a URL, adds the credentials in its user, its password and its query.
pub(super) fn add_url(text: &str, scrubber: &mut Scrubber) {
    let Ok(url) = Url::parse(text.trim()) else { return };
    let decoded = |part| percent_decode_str(part).decode_utf8_lossy();
    add_if_credential("", &decoded(url.username()), scrubber);
    add_if_credential("password", &decoded(url.password().unwrap_or_default()), scrubber);
    url.query_pairs().for_each(|(name, value)| add_if_credential(&name, &value, scrubber));
}

fn add_if_credential(name: &str, value: &str, scrubber: &mut Scrubber) {
    let value = value.trim();
    let token = match value.split_once(' ') {
        Some((scheme, token)) if is_listed("BASIC BEARER TOKEN", &scheme.to_ascii_uppercase()) => {
            let is_named = meaning(name) == Meaning::Credential;
            Some(token.trim()).filter(|token| is_named || !token.chars().all(|c| c.is_alphabetic() || c == ' '))
        }
        _ => is_credential(name, value).then_some(value),
    };
    if let Some(token) = token.filter(|token| token.len() >= MIN_CREDENTIAL_BYTES) {
        scrubber.add(&Secret::new(token));
    }
}

fn is_credential(name: &str, value: &str) -> bool {
    let has_known_start = TOKEN_STARTS.split_whitespace().any(|start| value.starts_with(start));
    if (has_known_start && value.len() >= MIN_RANDOM_BYTES) || value.contains("PRIVATE KEY-----") {
        return true;
    }
    if Path::new(value).is_absolute() && Path::new(value).exists() {
        return false;
    }
    match meaning(name) {
        Meaning::Credential => true,
        Meaning::Setting => false,
        Meaning::Unknown => looks_random(value),
    }
}

#[derive(PartialEq, Eq)]
enum Meaning {
    Credential,
    Setting,
    Unknown,
}

fn meaning(name: &str) -> Meaning {
    let words = words(name);
    let words = Vec::from_iter(words.split_whitespace());
    let is_credential = |word: &&str| {
        is_listed(CREDENTIAL_WORDS, word) || CREDENTIAL_ENDINGS.split_whitespace().any(|ending| word.ends_with(ending))
    };
    match words[..] {
        // Vault's AppRole logs in with a secret id.
        [.., "SECRET" | "SESSION", "ID"] => Meaning::Credential,
        [.., last] if is_listed(SETTING_ENDINGS, last) => Meaning::Setting,
        [.., owner, "KEY" | "KEYS"] if is_listed(KEY_OWNERS, owner) => Meaning::Setting,
        _ if words.iter().any(is_credential) => Meaning::Credential,
        _ => Meaning::Unknown,
    }
}

/// `X-Api-Key` and `xApiKey` both give `X API KEY`.
fn words(name: &str) -> String {
    let mut words = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(if c.is_ascii_alphabetic() { c.to_ascii_uppercase() } else { ' ' });
        follows_lower_case = c.is_ascii_lowercase();
    }
    words
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Whether `value` is a single word that is long hex, or that keeps changing between upper case, lower case and digits.
fn looks_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    if bytes.iter().all(u8::is_ascii_hexdigit) {
        return bytes.len() >= MIN_HEX_BYTES;
    }
    let is_one_word = bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-./=_~".contains(byte));
    let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
    let class = |byte: &u8| classes.iter().position(|is_in| is_in(byte));
    let pairs = bytes.windows(2).filter_map(|pair| class(&pair[0]).zip(class(&pair[1])));
    let changes = pairs.filter(|(before, after)| before != after).count();
    let has_every_class = classes.iter().all(|is_in| bytes.iter().any(is_in));
    bytes.len() >= MIN_RANDOM_BYTES && is_one_word && has_every_class && changes * 5 >= bytes.len() * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(name: &str, value: &str, text: &str) -> String {
        let mut scrubber = Scrubber::default();
        add_setting(name, value, &mut scrubber);
        scrubber.text(text)
    }

    #[test]
    fn a_setting_is_left_alone() {
        let settings = [
            ("PROJECT_KEY", "WAREHOUSE"),
            ("SONAR_PROJECT_KEY", "shop_front-end"),
            ("CONFLUENCE_SPACE_KEY", "HANDBOOK"),
            ("GIT_AUTHOR_NAME", "Release Robot"),
            ("GIT_AUTHOR_EMAIL", "robot@example.com"),
            ("AUTHOR", "Release Robot"),
            ("KEYBOARD_LAYOUT", "us-international"),
            ("KEYCLOAK_REALM", "customers"),
            ("TOKENIZER", "cl100k_base"),
            ("OAUTH_TOKEN_URL", "https://id.example.com/token?tenant=customers"),
            ("AUTH_MODE", "service-account"),
            ("SECRET_NAME", "prod/database"),
            ("SIGNING_KEY_FILE", "keys/signing.pem"),
            ("GOOGLE_APPLICATION_CREDENTIALS", env!("CARGO_MANIFEST_DIR")),
            ("SPREADSHEET_ID", "1Kq7xW9pLm4Tz2Vb8Nc5Rd3Yf6Hg"),
            ("X-Project-Key", "WAREHOUSE"),
            ("PLAN", "Basic subscription"),
            ("DEPLOYMENT", "Qwen2.5-Coder-32B-Instruct"),
        ];
        for (name, value) in settings {
            assert_eq!(scrubbed(name, value, value), value, "{name}");
        }
    }

    #[test]
    fn a_credential_is_scrubbed_under_any_name() {
        let plain = "plain-words-only";
        let names = "API_KEY apiKey X-Api-Key OPENAI_KEY PGPASSWORD DB_PASS MYSQL_PWD GITHUB_PAT NPM_AUTHTOKEN Cookie \
                     PROJECT_API_KEY PROJECT_TOKEN TOKEN_2 VAULT_SECRET_ID Authorization AUTH_HEADER";
        for name in names.split_whitespace() {
            assert_eq!(scrubbed(name, plain, plain), "[REDACTED]", "{name}");
        }
        let random = "Zq7xW9pLm4Tz2Vb8Nc5Rd3Yf";
        let hex = "0f1e2d3c4b5a69788796a5b4c3d2e1f0";
        let hidden = [
            ("OPEN_SESAME", random.to_owned(), random),
            ("DATADOG", hex.into(), hex),
            ("GITHUB_USER", "ghp_aaaaaaaaaaaaaaaaaaaaaaaa".into(), "ghp_aaaaaaaaaaaaaaaaaaaaaaaa"),
            ("X-Login", format!("Bearer {plain}"), plain),
            ("DATABASE_URL", "postgres://shop:p%40ss-word@db/shop".into(), "p@ss-word"),
            ("SEARCH_URL", format!("https://search.example.com/?api_key={plain}"), plain),
            ("DSN", format!("https://{hex}@errors.example.com/1"), hex),
            ("CONNECTION", format!("Server=db;Password={plain};Pooling=true"), plain),
            ("EXTRA_HEADERS", format!(r#"{{"Authorization": "Bearer {plain}"}}"#), plain),
        ];
        for (name, value, credential) in hidden {
            assert_eq!(scrubbed(name, &value, credential), "[REDACTED]", "{name}");
        }
    }
}
