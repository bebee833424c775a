//! Runs the real binary against servers that demand TLS, credentials and privileges.
//!
//! It starts a secured broker and a secured Elasticsearch node of its own, and also needs the main
//! search server of `make up`.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../it/fixture.rs"]
mod fixture;

mod broker;
mod gateway;
mod identity_provider;
mod outcome;
mod pki;

mod kafka_acls;
mod kafka_authentication;
mod search_credentials;
mod search_privileges;
mod search_tls;
mod secrets;
