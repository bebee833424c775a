//! Tells a security setting that is wrong from a connection that may yet succeed.

use rdkafka::error::RDKafkaErrorCode as Code;

use super::kerberos::KDC_IS_AWAY;

/// A connection that breaks in mid-handshake gets the codes of a refusal.
const BROKEN_CONNECTION: [&str; 5] =
    ["Disconnected", "reset by peer", "transport failure", "Timed out", "unexpected eof"];

/// Refusals that the next connection gets past: MSK limits the rate of new ones, and a session
/// cannot be extended under another principal, or with credentials that are about to expire.
const PASSING: [&str; 4] =
    ["Too many connects", "]: Internal error", "Cannot change principals", "Session too short"];

/// What to change, if no retry will get past this error.
pub fn fix_for(code: Code, reason: &str) -> Option<&'static str> {
    let has_any = |signs: &[&str]| signs.iter().any(|sign| reason.contains(sign));
    Some(match code {
        _ if reason.contains("alert") && reason.contains("certificate") => {
            "the broker wants a client certificate that it trusts; check ssl.certificate.location and ssl.key.location"
        }
        _ if reason.contains("certificate verify failed") => {
            "the broker's certificate is not trusted; name the authority that signed it in ssl.ca.location, and check that it names the broker's host"
        }
        _ if has_any(&BROKEN_CONNECTION) => return None,
        Code::Authentication if has_any(&KDC_IS_AWAY) || has_any(&PASSING) => return None,
        // MSK puts a request's id in brackets before its reason, which is mostly "Access denied".
        Code::Authentication if reason.contains("authentication error: [") => {
            "MSK refuses this identity; allow it kafka-cluster:Connect on the cluster, and check the region, that the credentials have not expired, and that this machine's clock is right"
        }
        Code::Authentication if reason.contains("OAUTHBEARER mechanism handshake failed") => {
            "this listener takes no tokens; use the port of one that does, which for MSK's IAM is 9098"
        }
        Code::Authentication if reason.contains("No worthy mechs") => {
            "Kerberos needs the GSSAPI plug-in of Cyrus SASL; install libsasl2-modules-gssapi-mit, or cyrus-sasl-gssapi"
        }
        Code::Authentication if reason.contains("GSSAPI Error") => {
            "Kerberos gives no ticket for the broker; check sasl.kerberos.keytab and sasl.kerberos.principal, and that the broker's principal is sasl.kerberos.service.name with the host that it advertises"
        }
        Code::Authentication => {
            "the broker refuses these credentials; check sasl.mechanism, and sasl.username and sasl.password or the token's claims"
        }
        Code::SSL => "TLS failed; check security.protocol and the ssl properties",
        _ => return None,
    })
}
