//! IAM authentication for Amazon MSK, whose token is a signed request to connect.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::tokens::{Token, TokenSource};
use crate::config::{Aws, Problems};
use crate::failure::Failure;
use crate::http::{AwsKeyring, presigned_url};

/// The properties that `aws` stands for.
pub const IMPLIED: [(&str, &str); 2] =
    [("security.protocol", "sasl_ssl"), ("sasl.mechanism", "OAUTHBEARER")];

const TOKEN_LIFE: Duration = Duration::from_secs(900);

/// `key` is the setting that holds `properties`, and `aws_key` that of `aws`.
pub fn refuse_conflicts(
    aws_key: &str,
    key: &str,
    properties: &BTreeMap<&str, &str>,
    problems: &mut Problems,
) {
    for (name, value) in properties {
        let conflicts = match IMPLIED.iter().find(|(implied, _)| implied == name) {
            Some((_, implied)) => !value.eq_ignore_ascii_case(implied),
            None => name.starts_with("sasl.") || name.starts_with("enable.sasl."),
        };
        if conflicts {
            let message = format!(
                "does not go with {aws_key}, which authenticates by IAM over sasl_ssl; remove one of the two"
            );
            problems.add(format!("{key}.{name}"), message);
        }
    }
}

pub struct Msk(AwsKeyring);

impl Msk {
    /// `key` is that of `aws`.
    pub fn new(key: String, aws: &Aws) -> Self {
        Self(AwsKeyring::new(key, aws.clone()))
    }

    async fn token(&self) -> Result<Token, Failure> {
        let Self(keyring) = self;
        let credentials = keyring.renewed().await?;
        let now = SystemTime::now();
        // The brokers end a session when the credentials behind it expire.
        let expires = credentials.expiry().unwrap_or(now + TOKEN_LIFE).min(now + TOKEN_LIFE);
        if expires <= now {
            let message = "the AWS credentials have expired by this machine's clock; renew them at their source, or synchronise the clock";
            return Err(Failure::needs_fix(&keyring.key, message));
        }
        let region = &keyring.settings.region;
        let url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
        let mut url = presigned_url(&url, "kafka-cluster", TOKEN_LIFE, keyring, &credentials)?;
        // MSK wants this, and wants it unsigned.
        url += concat!("&User-Agent=inlay%2F", env!("CARGO_PKG_VERSION"));
        Ok(Token {
            value: BASE64_URL_SAFE_NO_PAD.encode(url),
            // Only librdkafka reads it. The brokers take the principal from the signature.
            principal: "inlay".to_owned(),
            expires,
            extensions: Vec::new(),
        })
    }
}

impl TokenSource for Msk {
    fn fetch(&self) -> BoxFuture<'_, Result<Token, Failure>> {
        self.token().boxed()
    }
}
