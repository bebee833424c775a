//! Reaching a search server over TLS, and each way of getting that wrong.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::fixture::{Things, plain};
use crate::gateway::Gateway;
use crate::outcome::{assert_enriches, assert_refused};
use crate::pki::{AUTHORITY, Identity, STRANGER};
use crate::support::http::{self, Reply};
use crate::support::inlay::Inlay;

fn presenting(inlay: Inlay, identity: &Identity) -> Inlay {
    inlay
        .file("client.pem", identity.certificate_pem())
        .file("client.key", identity.key_pem())
        .set("elasticsearch/cert_file", "client.pem")
        .set("elasticsearch/key_file", "client.key")
}

#[test]
fn a_private_authority_is_trusted_wherever_it_stands_in_a_bundle() {
    let gateway = Gateway::new();
    let [ours, other] = [&AUTHORITY, &STRANGER].map(|authority| authority.certificate_pem());
    let from_windows = format!("\u{feff}{other}\n# Ours\n{ours}").replace('\n', "\r\n");
    for bundle in [format!("{ours}{other}"), from_windows] {
        assert_enriches(&gateway.inlay().file("search-ca.pem", bundle));
    }
}

#[test]
fn a_certificate_from_a_stranger_or_for_another_host_is_one_error() {
    for identity in [STRANGER.server("127.0.0.1"), AUTHORITY.server("127.0.0.2")] {
        let gateway = Gateway::presenting(&identity);
        let finished = gateway.inlay().enrich(plain(0));
        assert_refused(finished, "elasticsearch.ca_file", "name the authority that signed it");
        assert!(gateway.things.proxy.requests().is_empty());
    }
}

#[test]
fn a_client_certificate_is_sent_with_its_intermediates_and_beside_a_token() {
    let gateway = Gateway::demanding_client_certificates();
    gateway.accept_only("Bearer token");
    let intermediate = AUTHORITY.intermediate();
    let identity = intermediate.client("worker");
    let inlay = presenting(gateway.inlay(), &identity)
        .file("client.pem", identity.certificate_pem() + &intermediate.certificate_pem())
        .set("elasticsearch/bearer_token", "token");
    assert_enriches(&inlay);
}

#[test]
fn a_missing_or_untrusted_client_certificate_is_one_error() {
    let gateway = Gateway::demanding_client_certificates();
    for inlay in [gateway.inlay(), presenting(gateway.inlay(), &STRANGER.client("worker"))] {
        assert_refused(inlay.enrich(plain(0)), "elasticsearch.cert_file", "elasticsearch.key_file");
    }
}

#[test]
fn a_key_that_is_encrypted_or_of_another_certificate_is_one_error() {
    let (gateway, identity) = (Gateway::new(), AUTHORITY.client("worker"));
    for (key, fix) in [
        (identity.encrypted_key_pem("passphrase"), "without a passphrase"),
        (AUTHORITY.client("other").key_pem().into(), "use a matching pair"),
    ] {
        let inlay = presenting(gateway.inlay(), &identity).file("client.key", key);
        assert_refused(inlay.enrich(plain(0)), "elasticsearch.key_file", fix);
    }
}

#[test]
fn an_authority_file_without_a_certificate_is_one_error() {
    let gateway = Gateway::new();
    let cut_short = AUTHORITY.certificate_pem()[..200].to_owned();
    for contents in [String::new(), AUTHORITY.key_pem(), cut_short] {
        let inlay = gateway.inlay().file("search-ca.pem", contents);
        assert_refused(inlay.enrich(plain(0)), "elasticsearch.ca_file", "holds no certificate");
    }
}

#[test]
fn a_cloud_id_gives_the_address() {
    let gateway = Gateway::new();
    // The host is `<cluster>.<domain>`, so these two parts spell the loopback address.
    let parts = format!("0.0.1:{}$127$kibana", gateway.things.proxy.address().port());
    let id = format!("deployment:{}", BASE64_STANDARD.encode(parts));
    let inlay = gateway.inlay().set("elasticsearch/url", Value::Null);
    assert_enriches(&inlay.set("elasticsearch/cloud_id", id));
}

#[test]
fn a_path_prefix_and_extra_headers_go_with_every_request() {
    let gateway = Gateway::new();
    let Things { proxy, search } = &gateway.things;
    let upstream = search.url.clone();
    proxy.intercept(move |request, _| {
        let Some(path) = request.path.strip_prefix("/team/search/") else {
            return Reply::html(404);
        };
        if request.header("x-tenant") != Some("blue") {
            return Reply::html(403);
        }
        let url = format!("{upstream}/{path}");
        let mut forwarded = http::client().request(request.method.parse().unwrap(), url);
        if !request.body.is_empty() {
            forwarded = forwarded.header("content-type", "application/json");
        }
        let response = forwarded.body(request.body.clone()).send().unwrap();
        Reply::json(response.status().as_u16(), response.text().unwrap())
    });
    let under = |prefix| {
        let inlay = gateway.inlay().set("elasticsearch/url", gateway.url() + prefix);
        inlay.set("elasticsearch/headers/X-Tenant", "blue")
    };
    assert_enriches(&under("/team/search"));
    assert_enriches(&under("/team/search/").set("lookups/0/preload/refresh", "1h"));
    assert_refused(under("/team").enrich(plain(0)), "elasticsearch.url", "path prefix");
}
