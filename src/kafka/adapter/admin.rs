//! Asks the brokers what they offer, which topics there are and how they are set up, and creates topics, with clients made for that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rdkafka::admin::{
    AdminClient, AdminOptions, ConfigResource, NewTopic, OwnedResourceSpecifier, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::consumer::{BaseConsumer, Consumer};
use tokio::runtime::Handle;

use super::log::ErrorCollector;
use super::properties::ClientProperties;
use super::refusal;
use super::tokens::TokenFeed;
use super::workarounds::{ApiVersions, DroppedBeside, describe_topics};
use crate::failure::Failure;
use crate::kafka::new_topics::MissingTopic;
use crate::kafka::seam::{
    Code, Feature, KafkaError, PartitionCounts, TopicDescriptions, TopicSettings,
};

/// A first request takes several round trips, and more with TLS and SASL.
const TIMEOUT: Duration = Duration::from_secs(20);
/// Once connections have failed, there is less reason to hope.
const TIMEOUT_AFTER_ERRORS: Duration = Duration::from_secs(3);

/// Of every topic that the client may see.
pub fn partition_counts(
    client: &ClientProperties,
    runtime: &Handle,
) -> Result<PartitionCounts, Failure> {
    client.start_credentials(runtime)?;
    let observer: BaseConsumer<_> = client
        .anonymous()
        .create_with_context(ErrorCollector::default())
        .map_err(|error| client.refused(error))?;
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
        collect_errors(&observer);
        let errors = observer.context().errors.lock();
        for (code, reason) in errors.iter() {
            if let Some(fix) = refusal::fix_for(*code, reason) {
                return Err(Failure::needs_fix(
                    client.key_to_fix(*code),
                    format!("{fix} ({reason})"),
                ));
            }
        }
        // With a broker among several down, errors come while another is still answering.
        let has_one_broker = !client.brokers().contains(',');
        let limit =
            if has_one_broker && !errors.is_empty() { TIMEOUT_AFTER_ERRORS } else { TIMEOUT };
        if started.elapsed() >= limit {
            let reason = errors.last().map_or(error.to_string(), |(_, reason)| reason.clone());
            return Err(client.unreachable(reason));
        }
        timeout = (timeout * 2).min(TIMEOUT / 4);
    }
}

/// A client with `debug` set may never stop logging.
fn collect_errors(observer: &BaseConsumer<ErrorCollector>) {
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(1) {
        let has_error = observer.poll(Duration::from_millis(20)).is_some();
        if !has_error && !observer.context().has_logged.swap(false, Relaxed) {
            return;
        }
    }
}

pub fn offers(client: &ClientProperties, feature: Feature) -> Result<bool, Failure> {
    const TXN_OFFSET_COMMIT: i16 = 28;
    const CONSUMER_GROUP_HEARTBEAT: i16 = 68;
    let (request, version) = match feature {
        Feature::ConsumerProtocol => (CONSUMER_GROUP_HEARTBEAT, 1),
        Feature::Transactions => (TXN_OFFSET_COMMIT, 3),
    };
    let mut config = client.anonymous();
    ApiVersions::turn_on_log(&mut config);
    let observer: BaseConsumer<_> = config
        .create_with_context(ApiVersions::default())
        .map_err(|error| client.refused(error))?;
    client.token_feed().supply(observer.client());
    observer.fetch_metadata(None, TIMEOUT).map_err(|error| client.unreachable(error))?;
    let started = Instant::now();
    while started.elapsed() < TIMEOUT_AFTER_ERRORS {
        if let Some(has_it) = observer.context().has(request, version) {
            return Ok(has_it);
        }
        observer.poll(Duration::from_millis(1));
    }
    // With `api.version.request=false` there is no list.
    Ok(true)
}

pub struct Admin {
    client: DroppedBeside<AdminClient<ErrorCollector>>,
    properties: ClientProperties,
    tokens: TokenFeed,
}

impl Admin {
    pub fn new(properties: &ClientProperties) -> Result<Self, Failure> {
        let mut config = properties.anonymous();
        // Nothing reads this client's log, which would pile up.
        config.remove("debug");
        let client = config
            .create_with_context(ErrorCollector::default())
            .map_err(|error| properties.refused(error))?;
        let tokens = properties.token_feed();
        Ok(Self { client: DroppedBeside::new(client), properties: properties.clone(), tokens })
    }

    /// Brokers that give no id are known by their addresses.
    pub fn cluster_id(&mut self) -> Result<String, Failure> {
        let client = self.client.inner();
        self.tokens.supply(client);
        let metadata = client.fetch_metadata(None, TIMEOUT);
        let metadata = metadata.map_err(|error| self.properties.unreachable(error))?;
        let id = client.fetch_cluster_id(Duration::ZERO).filter(|id| !id.is_empty());
        Ok(id.unwrap_or_else(|| {
            let brokers = metadata.brokers().iter();
            let addresses = brokers.map(|broker| format!("{}:{}", broker.host(), broker.port()));
            Vec::from_iter(BTreeSet::from_iter(addresses)).join(",")
        }))
    }

    pub fn describe_topics(&mut self, topics: &[String]) -> Result<TopicDescriptions, Failure> {
        self.tokens.supply(self.client.inner());
        describe_topics(self.client.inner(), topics, TIMEOUT)
            .map_err(|error| self.properties.unreachable(error))
    }

    /// Returns once the brokers know the topics, or else after a bounded time.
    pub fn create_topics(
        &mut self,
        topics: &[MissingTopic],
        runtime: &Handle,
    ) -> Result<(), Failure> {
        const BROKERS_DEFAULT: TopicReplication<'static> = TopicReplication::Fixed(-1);
        self.tokens.supply(self.client.inner());
        let options =
            AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT / 2));
        for MissingTopic { key, name, partitions, settings } in topics {
            let mut topic = NewTopic::new(name, *partitions, BROKERS_DEFAULT);
            topic.config.extend(settings.iter().map(|(name, value)| (&**name, &**value)));
            let code = match runtime.block_on(self.client.create_topics([&topic], &options)) {
                Ok(results) => results.into_iter().find_map(Result::err).map(|(_, code)| code),
                Err(KafkaError::AdminOp(code @ Code::UnsupportedFeature)) => Some(code),
                Err(error) => return Err(self.properties.unreachable(error)),
            };
            let fix = match code {
                None => {
                    tracing::info!(topic = name, partitions, ?settings, "created a topic");
                    continue;
                }
                // Workers that start together all try.
                Some(Code::TopicAlreadyExists) => continue,
                Some(
                    code @ (Code::RequestTimedOut
                    | Code::NotController
                    | Code::ThrottlingQuotaExceeded),
                ) => {
                    return Err(Failure::Transient(format!("`{name}` is not created yet: {code}")));
                }
                Some(
                    code @ (Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed),
                ) => {
                    format!("{code}; grant Create on it, or create it yourself")
                }
                Some(code) => format!("{code}; create it yourself"),
            };
            return Err(Failure::needs_fix(key, format!("cannot create `{name}`: {fix}")));
        }
        // The controller answers before the brokers have heard of them.
        let names = Vec::from_iter(topics.iter().map(|topic| topic.name.clone()));
        let started = Instant::now();
        while self.describe_topics(&names)?.values().flatten().count() < names.len()
            && started.elapsed() < TIMEOUT
        {
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// Leaves out a topic that does not exist, or whose settings this user may not read.
    /// `None` if the brokers lack DescribeConfigs.
    pub fn topic_settings(
        &mut self,
        topics: &[String],
        runtime: &Handle,
    ) -> Result<Option<BTreeMap<String, TopicSettings>>, Failure> {
        self.tokens.supply(self.client.inner());
        let names: Vec<_> = topics.iter().map(|name| ResourceSpecifier::Topic(name)).collect();
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let described = match runtime.block_on(self.client.describe_configs(&names, &options)) {
            Ok(described) => described,
            Err(KafkaError::AdminOp(Code::UnsupportedFeature)) => return Ok(None),
            Err(error) => return Err(self.properties.unreachable(error)),
        };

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
        Ok(Some(settings))
    }
}
