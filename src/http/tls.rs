//! Reads the certificates and keys that the settings name.

use std::path::Path;

use openssl::pkey::PKey;
use openssl::x509::X509;
use reqwest::{Certificate, Identity};

use crate::config::{self, Access, Problem};

pub fn authorities_in(pem: &[u8]) -> Option<Vec<Certificate>> {
    let mut authorities = Vec::new();
    for certificate in X509::stack_from_pem(pem).ok()? {
        authorities.push(Certificate::from_der(&certificate.to_der().ok()?).ok()?);
    }
    (!authorities.is_empty()).then_some(authorities)
}

/// `setting` is the key that names the file.
pub fn read_authorities(setting: &str, path: &Path) -> Result<Vec<Certificate>, Problem> {
    read_pem(setting, path, "certificate", authorities_in)
}

/// The client's certificate with its key, if the settings name them.
pub fn read_identity(access: &Access<'_>) -> Result<Option<Identity>, Problem> {
    let cert_file = access.key("cert_file");
    let key_file = access.key("key_file");
    let (certificate, key) = match (access.cert_file, access.key_file) {
        (Some(certificate), Some(key)) => (certificate, key),
        (None, None) => return Ok(None),
        _ => {
            return Err(Problem::new(
                cert_file,
                format!("goes together with {key_file}; set both"),
            ));
        }
    };
    let chain = read_pem(&cert_file, certificate, "certificate", |pem| {
        X509::stack_from_pem(pem).ok().filter(|chain| !chain.is_empty())
    })?;
    // The empty passphrase keeps OpenSSL from asking for one on the terminal.
    let key = read_pem(&key_file, key, "key without a passphrase", |pem| {
        PKey::private_key_from_pem_passphrase(pem, b"").ok()
    })?;
    let mismatch =
        || Problem::new(&key_file, format!("is not the key of {cert_file}; use a matching pair"));
    if !chain[0].public_key().is_ok_and(|public| public.public_eq(&key)) {
        return Err(mismatch());
    }
    let chain: Vec<u8> = chain.iter().flat_map(|link| link.to_pem().unwrap_or_default()).collect();
    let key = key.private_key_to_pem_pkcs8().map_err(|_| mismatch())?;
    Identity::from_pkcs8_pem(&chain, &key).map(Some).map_err(|_| mismatch())
}

fn read_pem<T>(
    setting: &str,
    path: &Path,
    what: &str,
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<T, Problem> {
    let shown = config::shown_path(path);
    let text = config::read_text(path)
        .map_err(|error| Problem::new(setting, format!("cannot read {shown}: {error}")))?;
    parse(text.as_bytes())
        .ok_or_else(|| Problem::new(setting, format!("{shown} holds no {what} in PEM form")))
}
