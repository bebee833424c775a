//! Asks AWS's usual sources for credentials, in the order in which its own tools do.

use std::error::Error;
use std::time::Duration;
use std::{env, io, iter};

use aws_config::default_provider::use_dual_stack::use_dual_stack_provider;
use aws_config::default_provider::use_fips::use_fips_provider;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider};
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_types::error::ErrorMetadata;

use super::{connector, refusal};
use crate::config::Aws;
use crate::failure::Failure;

/// For all steps together. Nothing else bounds a profile's `credential_process`.
const TIMEOUT: Duration = Duration::from_secs(30);

const NO_CREDENTIALS: &str = "found no AWS credentials; give the pod, task or instance a role, or set AWS_PROFILE to a profile that has some, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

/// Starts afresh each time, so that a file that has changed is read again. `key` is that of `aws`.
pub async fn load(key: &str, aws: &Aws) -> Result<Credentials, Failure> {
    let loaded = tokio::time::timeout(TIMEOUT, Box::pin(provide(aws))).await;
    let loaded = loaded.unwrap_or(Err(CredentialsError::provider_timed_out(TIMEOUT)));
    loaded.map_err(|error| classify(key, &error))
}

async fn provide(aws: &Aws) -> Result<Credentials, CredentialsError> {
    let region = Region::new(aws.region.clone());
    let sources = sources(region.clone()).await;
    let Some(role_arn) = &aws.role_arn else { return sources.provide_credentials().await };
    let config = aws_config::defaults(BehaviorVersion::latest())
        .region(region)
        .http_client(connector::client())
        .retry_config(RetryConfig::disabled())
        .credentials_provider(sources.provide_credentials().await?)
        .load()
        .await;
    let role = AssumeRoleProvider::builder(role_arn).session_name(session_name());
    role.configure(&config).build().await.provide_credentials().await
}

/// The crate's default chain, except that a web identity keeps its [`session_name`].
async fn sources(region: Region) -> CredentialsProviderChain {
    let config = ProviderConfig::without_region()
        .with_region(Some(region))
        .with_http_client(connector::client())
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_retry_config(RetryConfig::disabled());
    let uses_fips = use_fips_provider(&config).await;
    let uses_dual_stack = use_dual_stack_provider(&config).await;
    let config = config.with_use_fips(uses_fips).with_use_dual_stack(uses_dual_stack);

    let mut web_identity = WebIdentityTokenCredentialsProvider::builder().configure(&config);
    if let Some(file) = env::var_os("AWS_WEB_IDENTITY_TOKEN_FILE")
        && let Ok(role_arn) = env::var("AWS_ROLE_ARN")
    {
        web_identity = web_identity.static_configuration(StaticConfiguration {
            web_identity_token_file: file.into(),
            role_arn,
            session_name: session_name(),
        });
    }
    CredentialsProviderChain::first_try(
        "environment",
        EnvironmentVariableCredentialsProvider::new(),
    )
    .or_else("profile", ProfileFileCredentialsProvider::builder().configure(&config).build())
    .or_else("web identity", web_identity.build())
    .or_else("container", EcsCredentialsProvider::builder().configure(&config).build())
    .or_else("instance", ImdsCredentialsProvider::builder().configure(&config).build())
}

/// It is part of the principal, which a broker does not let change when a client authenticates
/// again. The crate's own default has the time in it.
fn session_name() -> String {
    env::var("AWS_ROLE_SESSION_NAME").unwrap_or_else(|_| "inlay".to_owned())
}

fn classify(key: &str, error: &CredentialsError) -> Failure {
    let causes = iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
    let root = causes.last().unwrap_or(error);
    let words = root.to_string();
    // STS's message may quote the request, and so a token.
    let code = root.downcast_ref::<ErrorMetadata>().map(|error| error.code().unwrap_or("no code"));
    let message = match error {
        CredentialsError::CredentialsNotLoaded(_) => NO_CREDENTIALS.to_owned(),
        // What the program printed is left out, since it may be a secret.
        _ if words.contains("external process") => {
            "the profile's credential_process gave no credentials; run it by hand to see why".into()
        }
        _ if words.contains("cargo feature") => {
            "inlay cannot sign in for this profile; use one with `credential_process = aws configure export-credentials --profile NAME`".into()
        }
        CredentialsError::InvalidConfiguration(_) => {
            format!("AWS's profile or variables are wrong: {words}; correct them")
        }
        _ if root.is::<io::Error>() => format!(
            "cannot read the token: {words}; check AWS_WEB_IDENTITY_TOKEN_FILE or AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"
        ),
        _ => match (refusal::of_sts(&words), code) {
            (Some(message), _) => message.to_owned(),
            (None, Some(code)) => return unavailable(key, &format!("STS failed ({code})")),
            (None, None) => return unavailable(key, &words),
        },
    };
    Failure::needs_fix(key, message)
}

fn unavailable(key: &str, reason: &str) -> Failure {
    Failure::Transient(format!("cannot get the credentials for {key}: {reason}"))
}
