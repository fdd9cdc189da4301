//! An OpenID Connect issuer on loopback, which signs whatever a test asks it to.
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaEncoding, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

/// The audience of [`Issuer::claims`].
pub const AUDIENCE: &str = "flowstate";

/// Serves discovery and a key set until it is dropped.
pub struct Issuer {
    /// Its name in tokens, such as `http://127.0.0.1:40000`.
    pub url: String,
    /// The key that it starts out with.
    pub key: Key,
    site: Arc<Site>,
}

struct Site {
    configuration: String,
    keys: Mutex<String>,
    fetches: AtomicUsize,
}

impl Issuer {
    /// Starts one with a single ES256 key.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let configuration = json!({"issuer": url, "jwks_uri": format!("{url}/keys")}).to_string();
        let site = Arc::new(Site { configuration, keys: Mutex::default(), fetches: AtomicUsize::new(0) });
        let served = Arc::downgrade(&site);
        std::thread::spawn(move || {
            listener.incoming().flatten().try_for_each(|stream| served.upgrade().map(|site| site.answer(stream)))
        });
        let issuer = Self { url, key: Key::new("ES256", "first"), site };
        issuer.publish(&[&issuer.key]);
        issuer
    }

    /// An auth policy that admits its tokens for [`AUDIENCE`], in the tenant that their claim `team` names.
    pub fn policy(&self) -> String {
        format!(
            "issuers:\n  - name: test\n    issuer: {}\n    audiences: [{AUDIENCE}]\n    namespace_claim: team\n",
            self.url
        )
    }

    /// Claims that [`policy`](Self::policy) admits for the next hour.
    pub fn claims(&self, subject: &str, team: &str) -> Value {
        json!({"iss": self.url, "sub": subject, "aud": AUDIENCE, "iat": now(), "exp": now() + 3600, "team": team})
    }

    /// A token with those claims, under its first key.
    pub fn token(&self, subject: &str, team: &str) -> String {
        self.key.sign(&self.claims(subject, team))
    }

    /// Replaces its key set.
    pub fn publish(&self, keys: &[&Key]) {
        self.answer_keys_with(&json!({"keys": Vec::from_iter(keys.iter().map(|key| key.jwk()))}).to_string());
    }

    /// Serves any text in place of its key set.
    pub fn answer_keys_with(&self, text: &str) {
        *self.site.keys.lock().unwrap() = text.into();
    }

    /// How often its key set has been asked for.
    pub fn fetches(&self) -> usize {
        self.site.fetches.load(Ordering::SeqCst)
    }
}

impl Site {
    fn answer(&self, mut stream: TcpStream) {
        let head =
            Vec::from_iter(BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
        let (status, body) = match head.first().and_then(|line| line.split(' ').nth(1)) {
            Some("/.well-known/openid-configuration") => (200, self.configuration.clone()),
            Some("/keys") => {
                self.fetches.fetch_add(1, Ordering::SeqCst);
                (200, self.keys.lock().unwrap().clone())
            }
            _ => (404, String::new()),
        };
        let head = format!(
            "HTTP/1.1 {status} -\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: {}",
            body.len()
        );
        let _client_left = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
    }
}

/// The time, as claims give it.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

/// Bytes as a part of a token or a key.
pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

/// A signing key.
pub struct Key {
    algorithm: &'static str,
    id: String,
    pair: Pair,
}

enum Pair {
    Rsa(RsaKeyPair, &'static dyn RsaEncoding),
    Ecdsa(EcdsaKeyPair, &'static str),
    Ed25519(Ed25519KeyPair),
}

impl Key {
    /// A fresh key for the JWS algorithm of this name.
    pub fn new(algorithm: &'static str, id: &str) -> Self {
        let rsa =
            |encoding: &'static dyn RsaEncoding| Pair::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).unwrap(), encoding);
        let ecdsa = |signing, curve| Pair::Ecdsa(EcdsaKeyPair::generate(signing).unwrap(), curve);
        let pair = match algorithm {
            "RS256" => rsa(&signature::RSA_PKCS1_SHA256),
            "RS384" => rsa(&signature::RSA_PKCS1_SHA384),
            "RS512" => rsa(&signature::RSA_PKCS1_SHA512),
            "PS256" => rsa(&signature::RSA_PSS_SHA256),
            "PS384" => rsa(&signature::RSA_PSS_SHA384),
            "PS512" => rsa(&signature::RSA_PSS_SHA512),
            "ES256" => ecdsa(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, "P-256"),
            "ES384" => ecdsa(&signature::ECDSA_P384_SHA384_FIXED_SIGNING, "P-384"),
            "ES512" => ecdsa(&signature::ECDSA_P521_SHA512_FIXED_SIGNING, "P-521"),
            "EdDSA" => Pair::Ed25519(Ed25519KeyPair::generate().unwrap()),
            other => panic!("there is no algorithm {other}"),
        };
        Self { algorithm, id: id.into(), pair }
    }

    /// Its public half.
    pub fn jwk(&self) -> Value {
        match &self.pair {
            Pair::Rsa(pair, _) => {
                let [n, e] = [pair.public_key().modulus(), pair.public_key().exponent()]
                    .map(|number| encode(number.big_endian_without_leading_zero()));
                json!({"kid": self.id, "kty": "RSA", "n": n, "e": e})
            }
            Pair::Ecdsa(pair, curve) => {
                let point = &pair.public_key().as_ref()[1..];
                let (x, y) = point.split_at(point.len() / 2);
                json!({"kid": self.id, "kty": "EC", "crv": curve, "x": encode(x), "y": encode(y)})
            }
            Pair::Ed25519(pair) => {
                json!({"kid": self.id, "kty": "OKP", "crv": "Ed25519", "x": encode(pair.public_key())})
            }
        }
    }

    /// The header that [`sign`](Self::sign) gives a token.
    pub fn header(&self) -> Value {
        json!({"alg": self.algorithm, "typ": "JWT", "kid": self.id})
    }

    /// A token with these claims.
    pub fn sign(&self, claims: &Value) -> String {
        self.sign_with(&self.header(), claims)
    }

    /// A token with this header, whatever it says, and these claims.
    pub fn sign_with(&self, header: &Value, claims: &Value) -> String {
        let signed = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let signature = match &self.pair {
            Pair::Rsa(pair, encoding) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(*encoding, &SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
                encode(signature)
            }
            Pair::Ecdsa(pair, _) => encode(pair.sign(&SystemRandom::new(), signed.as_bytes()).unwrap()),
            Pair::Ed25519(pair) => encode(pair.sign(signed.as_bytes())),
        };
        format!("{signed}.{signature}")
    }
}
