//! The operator's token, which `flow open` hands to a browser.

use sha2::{Digest, Sha256};

use crate::files::{CONSOLE_TOKEN, Files};
use crate::{Config, Editor, Error, replace_file};

/// A file that was emptied or cut short must not let a guess in.
const MIN_TOKEN_BYTES: usize = 32;

pub(crate) fn random_key() -> [u8; 32] {
    let mut key = [0; 32];
    aws_lc_rs::rand::fill(&mut key).expect("the system gives random bytes");
    key
}

impl Config {
    /// Whether `text` is the operator's token. The file is read each time, so deleting it signs every browser out.
    pub fn is_operator_token(&self, text: &str) -> bool {
        // Comparing digests takes a time that tells nothing of the token.
        self.operator_token()
            .is_ok_and(|token| token.is_some_and(|token| Sha256::digest(token) == Sha256::digest(text)))
    }

    fn operator_token(&self) -> Result<Option<String>, Error> {
        let text = Files::default().text_if_any("a token", &self.beside(CONSOLE_TOKEN))?;
        Ok(Some(text.trim().to_owned()).filter(|token| token.len() >= MIN_TOKEN_BYTES))
    }
}

impl Editor {
    /// The operator's token, which is made if there is none or if `is_new`.
    pub fn operator_token(&self, is_new: bool) -> Result<String, Error> {
        if let Some(token) = self.config().operator_token()?.filter(|_| !is_new) {
            return Ok(token);
        }
        let token = hex::encode(random_key());
        replace_file(&self.config().beside(CONSOLE_TOKEN), format!("{token}\n")).map(|()| token)
    }
}
