//! An OIDC provider on loopback: signed tokens for client credentials, and the key to check them.

use std::collections::HashMap;
use std::io::BufReader;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64_URL, Engine};
use openssl::bn::BigNum;
use openssl::ecdsa::EcdsaSig;
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::sign::{Signer, Verifier};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::http::{Reply, Request};

pub const AUDIENCE: &str = "kafka";
pub const ISSUER: &str = "tests";

pub struct IdentityProvider {
    address: SocketAddr,
    key: PKey<Private>,
    clients: Mutex<HashMap<String, Client>>,
}

struct Client {
    secret: String,
    token_seconds: u64,
    tokens: Vec<String>,
}

impl IdentityProvider {
    pub fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let provider = Arc::new(Self {
            address: listener.local_addr().unwrap(),
            key: PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap(),
            clients: Mutex::default(),
        });
        let serving = provider.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serving = serving.clone();
                thread::spawn(move || serving.serve(stream));
            }
        });
        provider
    }

    pub fn keys_url(&self) -> String {
        format!("http://{}/keys", self.address)
    }

    pub fn token_url(&self) -> String {
        format!("http://{}/token", self.address)
    }

    /// For a client that signs assertions, `secret` is its key in PEM form.
    pub fn register(&self, id: &str, secret: &str, token_seconds: u64) {
        let client = Client { secret: secret.to_owned(), token_seconds, tokens: Vec::new() };
        self.clients.lock().insert(id.to_owned(), client);
    }

    pub fn tokens_issued_to(&self, id: &str) -> Vec<String> {
        self.clients.lock()[id].tokens.clone()
    }

    fn serve(&self, stream: TcpStream) {
        let mut stream = BufReader::new(stream);
        while let Some(request) = Request::read(&mut stream) {
            let reply = if request.path == "/keys" {
                Reply::json(200, self.key_set())
            } else if let Some(token) = self.issue(&request) {
                Reply::json(200, json!({"access_token": token, "token_type": "Bearer"}))
            } else {
                Reply::json(401, json!({"error": "invalid_client"}))
            };
            // A client that has gone shows at the next read.
            let _ = reply.write(stream.get_mut());
        }
    }

    fn key_set(&self) -> Value {
        let rsa = self.key.rsa().unwrap();
        let [n, e] = [rsa.n(), rsa.e()].map(|number| BASE64_URL.encode(number.to_vec()));
        json!({"keys": [{"kty": "RSA", "kid": "only", "alg": "RS256", "n": n, "e": e}]})
    }

    fn issue(&self, request: &Request) -> Option<String> {
        let form: HashMap<_, _> = url::form_urlencoded::parse(request.body.as_bytes()).collect();
        let (id, secret) = match form.get("assertion") {
            Some(assertion) => (signer_of(assertion)?, None),
            None => {
                let basic = request.header("authorization")?.strip_prefix("Basic ")?;
                let credentials = String::from_utf8(BASE64_STANDARD.decode(basic).ok()?).ok()?;
                let (id, secret) = credentials.split_once(':')?;
                (id.to_owned(), Some(secret.to_owned()))
            }
        };
        let mut clients = self.clients.lock();
        let client = clients.get_mut(&id)?;
        let is_proven = match secret {
            Some(secret) => secret == client.secret,
            None => is_signed_with(&form["assertion"], &client.secret)?,
        };
        is_proven.then_some(())?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let expiry = now + client.token_seconds;
        let claims = json!({"sub": id, "aud": AUDIENCE, "iss": ISSUER, "iat": now, "exp": expiry});
        client.tokens.push(self.sign(claims));
        client.tokens.last().cloned()
    }

    fn sign(&self, claims: Value) -> String {
        let header = json!({"alg": "RS256", "kid": "only"});
        let signed = [header, claims].map(|part| BASE64_URL.encode(part.to_string())).join(".");
        let mut signer = Signer::new(MessageDigest::sha256(), &self.key).unwrap();
        let signature = signer.sign_oneshot_to_vec(signed.as_bytes()).unwrap();
        format!("{signed}.{}", BASE64_URL.encode(signature))
    }
}

fn signer_of(assertion: &str) -> Option<String> {
    let claims: Value =
        serde_json::from_slice(&BASE64_URL.decode(assertion.split('.').nth(1)?).ok()?).ok()?;
    claims["sub"].as_str().map(str::to_owned)
}

fn is_signed_with(assertion: &str, pem: &str) -> Option<bool> {
    let key = PKey::private_key_from_pem(pem.as_bytes()).ok()?;
    let (signed, signature) = assertion.rsplit_once('.')?;
    let mut signature = BASE64_URL.decode(signature).ok()?;
    if key.ec_key().is_ok() {
        let [r, s] =
            [&signature[..32], &signature[32..]].map(|half| BigNum::from_slice(half).unwrap());
        signature = EcdsaSig::from_private_components(r, s).ok()?.to_der().ok()?;
    }
    Verifier::new(MessageDigest::sha256(), &key)
        .ok()?
        .verify_oneshot(&signature, signed.as_bytes())
        .ok()
}
