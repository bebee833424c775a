//! The signed JWT with which a client asks for a token under the `jwt-bearer` grant (RFC 7523).

use std::collections::BTreeMap;
use std::path::Path;
use std::time::UNIX_EPOCH;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openssl::ecdsa::EcdsaSig;
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::sign::Signer;
use serde_json::{Value, json};

use crate::config;

/// Each follows `sasl.oauthbearer.`.
pub const PROPERTIES: [&str; 12] = [
    "assertion.algorithm",
    "assertion.file",
    "assertion.private.key.file",
    "assertion.private.key.pem",
    "assertion.private.key.passphrase",
    "assertion.jwt.template.file",
    "assertion.claim.aud",
    "assertion.claim.iss",
    "assertion.claim.sub",
    "assertion.claim.exp.seconds",
    "assertion.claim.nbf.seconds",
    "assertion.claim.jti.include",
];

/// Reads its files anew each time, since they may rotate.
pub fn make(properties: &BTreeMap<String, String>) -> Result<String, String> {
    let get = |name: &str| properties.get(&format!("assertion.{name}")).map(String::as_str);
    let wrong = |name: &str, reason: &str| format!("sasl.oauthbearer.assertion.{name} {reason}");
    let read = |name: &str| {
        let text = get(name).map(|path| config::read_text(Path::new(path))).transpose();
        text.map_err(|error| wrong(name, &format!("cannot be read: {error}")))
    };
    if let Some(assertion) = read("file")? {
        return Ok(assertion.trim().to_owned());
    }
    let pem = read("private.key.file")?.or(get("private.key.pem").map(String::from));
    let pem = pem.ok_or_else(|| wrong("private.key.file", "is needed by this grant; add it"))?;
    let passphrase = get("private.key.passphrase").unwrap_or_default();
    let key = PKey::private_key_from_pem_passphrase(pem.as_bytes(), passphrase.as_bytes())
        .map_err(|_| wrong("private.key.file", "holds no PEM key that the passphrase opens"))?;

    let template = read("jwt.template.file")?.unwrap_or("{}".into());
    let template: Value =
        serde_json::from_str(&template).map_err(|_| wrong("jwt.template.file", "is not JSON"))?;
    let [mut header, mut claims] =
        ["header", "payload"].map(|part| template[part].as_object().cloned().unwrap_or_default());
    let algorithm = get("algorithm").unwrap_or("RS256").to_uppercase();
    if !matches!(algorithm.as_str(), "RS256" | "ES256") {
        return Err(wrong("algorithm", "is not one of RS256, ES256"));
    }
    header.extend([("alg".into(), json!(algorithm)), ("typ".into(), json!("JWT"))]);
    for name in ["aud", "iss", "sub"] {
        claims.extend(get(&format!("claim.{name}")).map(|value| (name.to_owned(), json!(value))));
    }
    let seconds = |name: &str, default: u32| {
        get(name)
            .map_or(Ok(default), str::parse)
            .map(i64::from)
            .map_err(|_| wrong(name, "is not a number"))
    };
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    claims.insert("iat".into(), json!(now));
    claims.insert("exp".into(), json!(now + seconds("claim.exp.seconds", 300)?));
    claims.insert("nbf".into(), json!(now - seconds("claim.nbf.seconds", 60)?));
    let unfit = |_| wrong("algorithm", "does not fit the key");
    if get("claim.jti.include").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        let mut id = [0; 16];
        openssl::rand::rand_bytes(&mut id).map_err(unfit)?;
        claims.insert("jti".into(), json!(BASE64_URL_SAFE_NO_PAD.encode(id)));
    }
    let signed = [header, claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(json!(part).to_string()))
        .join(".");
    let signature = sign(&key, algorithm == "ES256", signed.as_bytes()).map_err(unfit)?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

fn sign(key: &PKey<Private>, is_elliptic: bool, text: &[u8]) -> Result<Vec<u8>, ErrorStack> {
    let signature = Signer::new(MessageDigest::sha256(), key)?.sign_oneshot_to_vec(text)?;
    if !is_elliptic {
        return key.rsa().map(|_| signature);
    }
    // A JWT has the two numbers side by side, where OpenSSL gives DER.
    let pair = EcdsaSig::from_der(&signature)?;
    Ok([pair.r().to_vec_padded(32)?, pair.s().to_vec_padded(32)?].concat())
}
