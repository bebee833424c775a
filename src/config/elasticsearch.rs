//! The `elasticsearch` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::access::SecretSetting;
use super::{Access, Count, Flag, OneOrMany, Period, Properties, SearchAws, Secret};

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Elasticsearch {
    /// Give the URL of one node or of several, unless you give `cloud_id`. A URL may have a path
    /// prefix.
    /// See `docs/security.md#elasticsearch`.
    pub url: OneOrMany<String>,
    /// inlay connects to the Elastic Cloud deployment with this id.
    /// See `docs/guides/elastic-cloud.md`.
    pub cloud_id: Option<String>,
    /// inlay logs in as this user.
    /// See `docs/security.md#elasticsearch`.
    pub username: Option<String>,
    /// inlay logs in with this password.
    /// See `docs/security.md#elasticsearch`.
    pub password: Option<Secret>,
    /// inlay reads the password from this file, and again whenever it is refused.
    /// See `docs/security.md#elasticsearch`.
    pub password_file: Option<PathBuf>,
    /// inlay sends this API key, which is encoded or written as `id:key`.
    /// See `docs/security.md#elasticsearch`.
    pub api_key: Option<Secret>,
    /// inlay reads the API key from this file, and again whenever it is refused.
    /// See `docs/security.md#elasticsearch`.
    pub api_key_file: Option<PathBuf>,
    /// inlay sends this bearer token.
    /// See `docs/security.md#elasticsearch`.
    pub bearer_token: Option<Secret>,
    /// inlay reads the bearer token from this file, and again whenever it is refused.
    /// See `docs/security.md#elasticsearch`.
    pub bearer_token_file: Option<PathBuf>,
    /// inlay signs each request with AWS credentials.
    /// See `docs/guides/aws.md#amazon-opensearch-service`.
    pub aws: Option<SearchAws>,
    /// inlay trusts these PEM certificates besides the system's.
    /// See `docs/security.md#elasticsearch`.
    pub ca_file: Option<PathBuf>,
    /// inlay presents this PEM client certificate, with any intermediates after it.
    /// See `docs/security.md#elasticsearch`.
    pub cert_file: Option<PathBuf>,
    /// This file holds the client certificate's unencrypted PEM key.
    /// See `docs/security.md#elasticsearch`.
    pub key_file: Option<PathBuf>,
    /// inlay adds these headers to each request.
    /// See `docs/security.md#elasticsearch`.
    pub headers: Properties,
    /// One request may take this long.
    /// See `docs/delivery.md#when-something-fails`.
    pub timeout: Period,
    /// A worker has at most this many requests in flight.
    /// See `docs/operations.md#scaling`.
    pub concurrency: Count,
    /// A worker searches for at most this many lookup keys a second.
    /// See `docs/operations.md#backfills`.
    pub max_lookups_per_second: Option<Count>,
    /// Once searches have failed for this long, lookups end in the error `unavailable`. Without it,
    /// the worker waits out an outage.
    /// See `docs/delivery.md#when-something-fails`.
    pub give_up_after: Option<Period>,
    /// inlay combines many lookup keys in one search, which is called folding.
    /// See `docs/caching.md#folding`.
    pub fold: Flag,
}

impl Elasticsearch {
    pub fn access(&self) -> Access<'_> {
        Access {
            section: "elasticsearch",
            username: self.username.as_deref(),
            password: SecretSetting::new(&self.password, &self.password_file),
            api_key: SecretSetting::new(&self.api_key, &self.api_key_file),
            bearer_token: SecretSetting::new(&self.bearer_token, &self.bearer_token_file),
            ca_file: self.ca_file.as_deref(),
            cert_file: self.cert_file.as_deref(),
            key_file: self.key_file.as_deref(),
            headers: &self.headers,
            media_type: "application/json",
            timeout: self.timeout.0,
        }
    }
}

impl Default for Elasticsearch {
    fn default() -> Self {
        Self {
            url: OneOrMany::default(),
            cloud_id: None,
            username: None,
            password: None,
            password_file: None,
            api_key: None,
            api_key_file: None,
            bearer_token: None,
            bearer_token_file: None,
            aws: None,
            ca_file: None,
            cert_file: None,
            key_file: None,
            headers: Properties::default(),
            timeout: Period::millis(30_000),
            concurrency: Count(4),
            max_lookups_per_second: None,
            give_up_after: None,
            fold: Flag(true),
        }
    }
}
