//! The `schema_registry` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::SecretSetting;
use super::{Access, Flag, OneOrMany, Period, Properties, Secret};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchemaRegistry {
    /// One URL or several; a path is kept.
    pub url: OneOrMany<String>,
    /// `apicurio` also reads the framings of Apicurio's own serializers, and writes each record as it came. `apicurio_content_id` takes an id of 8 bytes for a content id, and not for a global one.
    #[serde(default)]
    pub framing: RegistryFraming,
    /// How the subject of an output is named.
    #[serde(default)]
    pub subject: SubjectNaming,
    /// With `false`, the output's schema must be registered already.
    #[serde(default = "yes")]
    pub register: Flag,
    /// The user for basic authentication, or Confluent Cloud's API key.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// A file that holds the password, read again when the server refuses it.
    pub password_file: Option<PathBuf>,
    /// A bearer token.
    pub bearer_token: Option<Secret>,
    /// A file that holds the bearer token, read again when the server refuses it.
    pub bearer_token_file: Option<PathBuf>,
    /// PEM certificates to trust, besides the system's.
    pub ca_file: Option<PathBuf>,
    /// The PEM client certificate, followed by any intermediates.
    pub cert_file: Option<PathBuf>,
    /// The client certificate's PEM key, not encrypted.
    pub key_file: Option<PathBuf>,
    /// Extra request headers.
    #[serde(default)]
    pub headers: Properties,
    /// How long one request may take.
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
