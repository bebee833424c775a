//! Tells why AWS refused a request, and what to change.
//!
//! AWS's own words are never passed on, because some quote the request with its session token.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use serde_json::Value;

use crate::config::{AwsService, Problem};
use crate::http::Reply;

/// AWS refuses a signature whose time is further from its own.
const LARGEST_SKEW: Duration = Duration::from_secs(300);

const SKEWED_CLOCK: &str = "AWS refuses the time in the signature, so this machine's clock is wrong by five minutes or more; synchronise it, as with NTP";

/// Words that AWS uses in any of its services, each with its meaning.
const OF_ANY_SERVICE: [(&str, &str); 5] = [
    ("Signature expired", SKEWED_CLOCK),
    ("Signature not yet current", SKEWED_CLOCK),
    (
        "token included in the request is expired",
        "the AWS credentials have expired, and their source gives no newer ones; renew them there, or use a role, which inlay renews by itself",
    ),
    (
        "token included in the request is invalid",
        "AWS does not know these credentials; check the access key id and the session token",
    ),
    (
        "signature we calculated does not match",
        "AWS finds the signature wrong; check the secret access key, and that no proxy changes the request's host or path",
    ),
];

const OF_STS: [(&str, &str); 6] = [
    (
        "AccessDenied",
        "STS refuses the role; check its ARN, that its trust policy names this identity, and that this identity is allowed sts:AssumeRole",
    ),
    (
        "InvalidIdentityToken",
        "STS refuses the web identity token; check AWS_WEB_IDENTITY_TOKEN_FILE, and that IAM knows the provider that issued it",
    ),
    (
        "ExpiredTokenException",
        "the web identity token has expired; renew the file that AWS_WEB_IDENTITY_TOKEN_FILE names",
    ),
    (
        "scoped to a valid region",
        "the endpoint of STS is in another region; check the region, and AWS_ENDPOINT_URL_STS",
    ),
    ("RegionDisabled", "STS is turned off in this region; turn it on in the account's settings"),
    (
        "ValidationError",
        "STS finds the request malformed; check the role's ARN and AWS_ROLE_SESSION_NAME",
    ),
];

/// `None` for an error that may pass.
pub fn of_sts(words: &str) -> Option<&'static str> {
    meaning(&OF_ANY_SERVICE, words).or_else(|| meaning(&OF_STS, words))
}

/// `None` if AWS let a signed request through to the search server. `key` is that of `aws`.
///
/// Such a refusal must not pass for the server's own 403, which says that an index's settings are
/// hidden from this user.
pub fn of_search(key: &str, service: AwsService, reply: &Reply) -> Option<Problem> {
    if reply.status == StatusCode::UNAUTHORIZED {
        let message = "the search cluster does not accept AWS's signatures (401); check the URL, or give it other credentials in place of these";
        return Some(Problem::new(key, message));
    }
    if reply.status != StatusCode::FORBIDDEN || is_from_search_server(reply) {
        return None;
    }
    let words = String::from_utf8_lossy(&reply.body);
    if words.contains("scoped to a valid region") {
        let message = "AWS says that the search cluster is in another region; use the region that AWS's console shows";
        return Some(Problem::new(format!("{key}.region"), message));
    }
    if words.contains("scoped to correct service") {
        let message = "AWS says that the search cluster belongs to another service; write `es` for a domain, and `aoss` for a collection of Serverless";
        return Some(Problem::new(format!("{key}.service"), message));
    }
    let message = meaning(&OF_ANY_SERVICE, &words).unwrap_or(match service {
        // Serverless gives one reply for all causes.
        _ if reply.date.is_some_and(is_far_from_now) => SKEWED_CLOCK,
        AwsService::Es => {
            "AWS forbids the request (403); allow this role es:ESHttpGet, es:ESHttpPost and es:ESHttpDelete on the domain's ARN followed by /*, and check the domain's access policy"
        }
        AwsService::Aoss => {
            "AWS forbids the request (403); allow this role aoss:APIAccessAll on the collection, and check the data access and network policies, the region, and that the credentials have not expired"
        }
    });
    Some(Problem::new(key, message))
}

/// Whether a domain's access policy has turned away a request that had no signature.
pub fn is_refused_as_unsigned(reply: &Reply) -> bool {
    reply.status == StatusCode::FORBIDDEN
        && String::from_utf8_lossy(&reply.body).contains("User: anonymous is not authorized")
}

fn meaning(table: &[(&str, &'static str)], words: &str) -> Option<&'static str> {
    table.iter().find(|(sign, _)| words.contains(sign)).map(|(_, meaning)| *meaning)
}

fn is_from_search_server(reply: &Reply) -> bool {
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    body["error"]["type"].as_str().is_some_and(|kind| kind.ends_with("_exception"))
}

fn is_far_from_now(time: SystemTime) -> bool {
    time.elapsed().unwrap_or_else(|ahead| ahead.duration()) >= LARGEST_SKEW
}
