//! Tells a security setting that is wrong from a connection that may yet succeed.

use rdkafka::error::RDKafkaErrorCode as Code;

/// How librdkafka begins to tell of trouble with an OIDC provider, whose answer follows.
const NO_TOKEN: &str = "Failed to acquire SASL OAUTHBEARER token";
/// The errors of RFC 6749 by which a provider turns a client down.
const OAUTH_REFUSALS: [&str; 7] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
    "access_denied",
];
/// A connection that breaks in mid-handshake gets the codes of a refusal.
const BROKEN_CONNECTION: [&str; 5] =
    ["Disconnected", "reset by peer", "transport failure", "Timed out", "unexpected eof"];

/// What to change, if no retry will get past this error.
pub fn fix_for(code: Code, reason: &str) -> Option<&'static str> {
    let has_any = |signs: &[&str]| signs.iter().any(|sign| reason.contains(sign));
    if reason.contains(NO_TOKEN) {
        return if has_any(&OAUTH_REFUSALS) {
            Some(
                "the token endpoint refuses this client; check sasl.oauthbearer.client.id, sasl.oauthbearer.client.secret and sasl.oauthbearer.scope",
            )
        } else {
            has_any(&["SSL certificate problem"]).then_some(
                "the token endpoint's certificate is not trusted; name the authority that signed it in https.ca.location",
            )
        };
    }
    Some(match code {
        _ if reason.contains("alert") && reason.contains("certificate") => {
            "the broker wants a client certificate that it trusts; check ssl.certificate.location and ssl.key.location"
        }
        _ if reason.contains("certificate verify failed") => {
            "the broker's certificate is not trusted; name the authority that signed it in ssl.ca.location, and check that it names the broker's host"
        }
        _ if has_any(&BROKEN_CONNECTION) => return None,
        Code::Authentication => {
            "the broker refuses these credentials; check sasl.mechanism, and sasl.username and sasl.password or the token's claims"
        }
        Code::SSL => "TLS failed; check security.protocol and the ssl properties",
        _ => return None,
    })
}
