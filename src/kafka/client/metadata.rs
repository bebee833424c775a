//! Asks the brokers which topics there are and how they are set up, with clients made for that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::admin::{
    AdminClient, AdminOptions, ConfigResource, OwnedResourceSpecifier, ResourceSpecifier,
};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use tokio::runtime::Handle;

use super::log::ErrorCollector;
use super::oidc::TokenFeed;
use super::refusal;
use super::settings::ClientSettings;
use crate::config::{Problem, Problems};
use crate::failure::Failure;
use crate::kafka::librdkafka::{TopicDescriptions, describe_topics};

/// A first request takes several round trips, and more with TLS and SASL.
const TIMEOUT: Duration = Duration::from_secs(20);
/// Once connections have failed, there is less reason to hope.
const TIMEOUT_AFTER_ERRORS: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Unready {
    #[error(
        "cannot reach the brokers at {brokers}: {reason}; are kafka.brokers and security.protocol right, and the cluster up?"
    )]
    Unreachable { brokers: String, reason: String },
    #[error(transparent)]
    Misconfigured(#[from] Problems),
}

/// Of every topic that the client may see.
pub fn partition_counts(
    client: &ClientSettings,
    runtime: &Handle,
) -> Result<BTreeMap<String, i32>, Unready> {
    match client.oidc.as_ref().map(|oidc| oidc.start(runtime)) {
        Some(Err(Failure::NeedsFix(problems))) => return Err(problems.into()),
        Some(Err(failure)) => return Err(unreachable(&client.config, failure.to_string())),
        _ => {}
    }
    let observer: BaseConsumer<_> = client
        .anonymous()
        .create_with_context(ErrorCollector::default())
        .map_err(refused_properties)?;
    client.token_feed().supply(observer.client());
    let started = Instant::now();
    // Short tries at first, so that a wrong password is told at once.
    let mut timeout = Duration::from_millis(250);
    loop {
        let error = match observer.fetch_metadata(None, timeout) {
            Ok(metadata) => {
                let topics = metadata.topics().iter();
                return Ok(topics
                    .map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32))
                    .collect());
            }
            Err(error) => error,
        };
        while observer.poll(Duration::from_millis(20)).is_some() && started.elapsed() < TIMEOUT {}
        let errors = observer.context().0.lock();
        for (code, reason) in errors.iter() {
            if let Some(fix) = refusal::fix_for(*code, reason) {
                return Err(Problems::from(Problem::new(
                    client.security_key,
                    format!("{fix} ({reason})"),
                ))
                .into());
            }
        }
        // With a broker among several down, errors come while another is still answering.
        let has_one_broker =
            !client.config.get("bootstrap.servers").unwrap_or_default().contains(',');
        let limit =
            if has_one_broker && !errors.is_empty() { TIMEOUT_AFTER_ERRORS } else { TIMEOUT };
        if started.elapsed() >= limit {
            let reason = errors.last().map_or(error.to_string(), |(_, reason)| reason.clone());
            return Err(unreachable(&client.config, reason));
        }
        timeout = (timeout * 2).min(TIMEOUT / 4);
    }
}

/// A topic's settings, by their names.
pub type TopicSettings = BTreeMap<String, String>;

pub struct Admin {
    client: AdminClient<ErrorCollector>,
    config: ClientConfig,
    tokens: TokenFeed,
}

impl Admin {
    pub fn new(settings: &ClientSettings) -> Result<Self, Unready> {
        let mut config = settings.anonymous();
        // Nothing reads this client's log, which would pile up.
        config.remove("debug");
        let client =
            config.create_with_context(ErrorCollector::default()).map_err(refused_properties)?;
        Ok(Self { client, config, tokens: settings.token_feed() })
    }

    pub fn describe_topics(
        &mut self,
        topics: &BTreeSet<&str>,
    ) -> Result<TopicDescriptions, Unready> {
        self.tokens.supply(self.client.inner());
        describe_topics(self.client.inner(), &Vec::from_iter(topics.iter().copied()), TIMEOUT)
            .map_err(|error| unreachable(&self.config, error.to_string()))
    }

    /// Leaves out a topic that does not exist, or whose settings this user may not read.
    pub fn topic_settings(
        &mut self,
        topics: &BTreeSet<&str>,
        runtime: &Handle,
    ) -> Result<BTreeMap<String, TopicSettings>, Unready> {
        if topics.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.tokens.supply(self.client.inner());
        let names: Vec<_> = topics.iter().copied().map(ResourceSpecifier::Topic).collect();
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let described = runtime
            .block_on(self.client.describe_configs(&names, &options))
            .map_err(|error| unreachable(&self.config, error.to_string()))?;

        let mut settings = BTreeMap::new();
        for ConfigResource { specifier, entries } in described.into_iter().flatten() {
            if let OwnedResourceSpecifier::Topic(name) = specifier
                && !entries.is_empty()
            {
                let entries =
                    entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?)));
                settings.insert(name, entries.collect());
            }
        }
        Ok(settings)
    }
}

/// As [`Admin::topic_settings`], with a client of its own.
pub fn topic_settings(
    client: &ClientSettings,
    topics: &BTreeSet<&str>,
    runtime: &Handle,
) -> Result<BTreeMap<String, TopicSettings>, Unready> {
    let mut admin = Admin::new(client)?;
    let settings = admin.topic_settings(topics, runtime);
    // Dropping it takes a tenth of a second, which start-up need not wait for.
    runtime.spawn_blocking(move || drop(admin));
    settings
}

pub fn unreachable(client: &ClientConfig, reason: String) -> Unready {
    let brokers = client.get("bootstrap.servers").unwrap_or_default().to_owned();
    Unready::Unreachable { brokers, reason }
}

/// Each property was accepted alone, so this is about how they go together, or a file that one names.
pub fn refused_properties(error: KafkaError) -> Problems {
    let reason = match error {
        KafkaError::ClientCreation(reason) => reason,
        // Its own message would show the value.
        KafkaError::ClientConfig(_, _, name, _) => {
            format!("`{name}` has a value that is not allowed")
        }
        other => other.to_string(),
    };
    Problem::new("kafka.properties", format!("librdkafka refuses these settings: {reason}")).into()
}
