//! The main search server behind TLS, and behind a check of credentials that a test can change.

use std::io;
use std::net::{Shutdown, TcpStream};

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::ssl::{HandshakeError, SslAcceptor, SslMethod, SslStream, SslVerifyMode};
use serde_json::json;

use crate::fixture::Things;
use crate::pki::{AUTHORITY, Identity};
use crate::support::http::Reply;
use crate::support::inlay::Inlay;
use crate::support::proxy::Proxy;

pub struct Gateway {
    pub things: Things,
}

impl Gateway {
    pub fn new() -> Self {
        Self::presenting(&AUTHORITY.server("127.0.0.1"))
    }

    pub fn presenting(identity: &Identity) -> Self {
        Self::start(identity, SslVerifyMode::NONE)
    }

    pub fn demanding_client_certificates() -> Self {
        let demand = SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT;
        Self::start(&AUTHORITY.server("127.0.0.1"), demand)
    }

    fn start(identity: &Identity, clients: SslVerifyMode) -> Self {
        let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
        tls.set_certificate(&identity.certificate).unwrap();
        tls.set_private_key(&identity.key).unwrap();
        tls.cert_store_mut().add_cert(AUTHORITY.certificate.clone()).unwrap();
        tls.set_verify(clients);
        let (tls, things) = (tls.build(), Things::new());
        let proxy = Proxy::wrapping(&things.search.url, move |stream| handshake(&tls, stream));
        Self { things: Things { proxy, ..things } }
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.things.proxy.address())
    }

    pub fn inlay(&self) -> Inlay {
        self.aim(self.things.inlay())
    }

    /// Points the lookup of any job at this gateway.
    pub fn aim(&self, inlay: Inlay) -> Inlay {
        inlay
            .file("search-ca.pem", AUTHORITY.certificate_pem())
            .set("elasticsearch/url", self.url())
            .set("elasticsearch/ca_file", "search-ca.pem")
            .set("lookups/0/index", self.things.search.name("things"))
    }

    /// From now on, any other `Authorization` header gets 401.
    pub fn accept_only(&self, authorization: &str) {
        let accepted = authorization.to_owned();
        self.things.proxy.intercept(move |request, reply| match request.header("authorization") {
            Some(sent) if sent == accepted => reply,
            // It quotes what it refuses, as a careless gateway might.
            sent => {
                Reply::json(401, json!({"error": {"type": "security_exception", "reason": sent}}))
            }
        });
    }
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn handshake(tls: &SslAcceptor, stream: TcpStream) -> Option<SslStream<TcpStream>> {
    let outcome = tls.accept(stream);
    if let Err(HandshakeError::Failure(refused)) = &outcome {
        // Closing with bytes unread would send a reset, which can overtake the alert.
        let _ = refused.get_ref().shutdown(Shutdown::Write);
        let _ = io::copy(&mut refused.get_ref(), &mut io::sink());
    }
    outcome.ok()
}
