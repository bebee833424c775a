//! The `schema_registry` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::SecretSetting;
use super::{Access, Flag, OneOrMany, Period, Properties, Secret};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchemaRegistry {
    /// The registry is at this URL, or at any of a list. A URL may have a path.
    /// See `docs/formats.md#reading-with-a-registry`.
    pub url: OneOrMany<String>,
    /// `confluent` reads Confluent's wire format. `apicurio` also reads Apicurio's own formats.
    /// `apicurio_content_id` does too, and reads an 8-byte schema id as a content id.
    /// See `docs/formats.md#apicurios-serializers`.
    #[serde(default)]
    pub framing: RegistryFraming,
    /// The output's subject is named by this strategy.
    /// See `docs/formats.md#subjects`.
    #[serde(default)]
    pub subject: SubjectNaming,
    /// With `false`, you have to register the output's schema yourself.
    /// See `docs/formats.md#subjects`.
    #[serde(default = "yes")]
    pub register: Flag,
    /// inlay logs in as this user. For Confluent Cloud, give the API key.
    /// See `docs/security.md#schema-registry`.
    pub username: Option<String>,
    /// inlay logs in with this password.
    /// See `docs/security.md#schema-registry`.
    pub password: Option<Secret>,
    /// inlay reads the password from this file, and again whenever it is refused.
    /// See `docs/security.md#schema-registry`.
    pub password_file: Option<PathBuf>,
    /// inlay sends this bearer token.
    /// See `docs/security.md#schema-registry`.
    pub bearer_token: Option<Secret>,
    /// inlay reads the bearer token from this file, and again whenever it is refused.
    /// See `docs/security.md#schema-registry`.
    pub bearer_token_file: Option<PathBuf>,
    /// inlay trusts these PEM certificates besides the system's.
    /// See `docs/security.md#schema-registry`.
    pub ca_file: Option<PathBuf>,
    /// inlay presents this PEM client certificate, with any intermediates after it.
    /// See `docs/security.md#schema-registry`.
    pub cert_file: Option<PathBuf>,
    /// This file holds the client certificate's unencrypted PEM key.
    /// See `docs/security.md#schema-registry`.
    pub key_file: Option<PathBuf>,
    /// inlay adds these headers to each request.
    /// See `docs/security.md#schema-registry`.
    #[serde(default)]
    pub headers: Properties,
    /// One request may take this long.
    /// See `docs/formats.md#when-something-fails`.
    #[serde(default = "ten_seconds")]
    pub timeout: Period,
}

fn yes() -> Flag {
    Flag(true)
}

fn ten_seconds() -> Period {
    Period::millis(10_000)
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SubjectNaming {
    #[default]
    Topic,
    Record,
    TopicRecord,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RegistryFraming {
    #[default]
    Confluent,
    Apicurio,
    ApicurioContentId,
}

impl SchemaRegistry {
    pub fn access(&self) -> Access<'_> {
        Access {
            section: "schema_registry",
            username: self.username.as_deref(),
            password: SecretSetting::new(&self.password, &self.password_file),
            api_key: SecretSetting::default(),
            bearer_token: SecretSetting::new(&self.bearer_token, &self.bearer_token_file),
            ca_file: self.ca_file.as_deref(),
            cert_file: self.cert_file.as_deref(),
            key_file: self.key_file.as_deref(),
            headers: &self.headers,
            media_type: match self.framing {
                RegistryFraming::Confluent => "application/vnd.schemaregistry.v1+json",
                // The only one that both of Apicurio's APIs take.
                _ => "application/json",
            },
            timeout: self.timeout.0,
        }
    }
}
