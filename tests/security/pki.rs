//! Certificates, made afresh for each run.

use std::sync::LazyLock;

use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::symm::Cipher;
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

/// The private authority that the servers trust, and that signed their certificates.
pub static AUTHORITY: LazyLock<Identity> = LazyLock::new(|| Identity::root("authority"));
/// An authority that nobody trusts.
pub static STRANGER: LazyLock<Identity> = LazyLock::new(|| Identity::root("stranger"));

pub struct Identity {
    pub certificate: X509,
    pub key: PKey<Private>,
}

#[derive(Clone, Copy)]
enum Role<'a> {
    Authority,
    Client,
    Server { address: &'a str },
}

impl Identity {
    fn root(name: &str) -> Self {
        Self::new(name, Role::Authority, None).unwrap()
    }

    pub fn intermediate(&self) -> Self {
        Self::new("intermediate", Role::Authority, Some(self)).unwrap()
    }

    pub fn client(&self, name: &str) -> Self {
        Self::new(name, Role::Client, Some(self)).unwrap()
    }

    pub fn server(&self, address: &str) -> Self {
        Self::new("server", Role::Server { address }, Some(self)).unwrap()
    }

    pub fn certificate_pem(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    pub fn key_pem(&self) -> String {
        String::from_utf8(self.key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }

    pub fn encrypted_key_pem(&self, passphrase: &str) -> Vec<u8> {
        let cipher = Cipher::aes_256_cbc();
        self.key.private_key_to_pem_pkcs8_passphrase(cipher, passphrase.as_bytes()).unwrap()
    }

    fn new(name: &str, role: Role, issuer: Option<&Self>) -> Result<Self, ErrorStack> {
        let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
        let key = PKey::from_ec_key(EcKey::generate(&curve)?)?;
        let mut subject = X509Name::builder()?;
        subject.append_entry_by_nid(Nid::COMMONNAME, name)?;
        let subject = subject.build();

        let mut draft = X509::builder()?;
        draft.set_version(2)?;
        draft.set_serial_number(&*BigNum::from_u32(fastrand::u32(1..))?.to_asn1_integer()?)?;
        draft.set_subject_name(&subject)?;
        draft.set_issuer_name(issuer.map_or(&subject, |it| it.certificate.subject_name()))?;
        draft.set_not_before(&*Asn1Time::from_unix(0)?)?;
        draft.set_not_after(&*Asn1Time::days_from_now(1)?)?;
        draft.set_pubkey(&key)?;
        draft.append_extension(match role {
            Role::Authority => BasicConstraints::new().critical().ca().build()?,
            Role::Client => BasicConstraints::new().build()?,
            Role::Server { address } => SubjectAlternativeName::new()
                .ip(address)
                .build(&draft.x509v3_context(None, None))?,
        })?;
        draft.sign(issuer.map_or(&key, |it| &it.key), MessageDigest::sha256())?;
        Ok(Self { certificate: draft.build(), key })
    }
}
