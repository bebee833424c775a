//! Asks the brokers about the configured topics, and says what is wrong with them.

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
use super::oidc::NoToken;
use super::settings::ClientSettings;
use super::{Settings, refusal};
use crate::config::{Partitioning, Problem, Problems};
use crate::suggest::did_you_mean;

/// A first request takes several round trips, and more with TLS and SASL.
const TIMEOUT: Duration = Duration::from_secs(20);
/// Once connections have failed, there is less reason to hope.
const TIMEOUT_AFTER_ERRORS: Duration = Duration::from_secs(3);
/// The brokers' default, assumed where the topic's own may not be read.
const DEFAULT_MAX_MESSAGE_BYTES: usize = 1_048_588;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topic {
    pub name: String,
    pub partitions: i32,
    pub max_message_bytes: usize,
    pub is_compacted: bool,
    /// How far a record's timestamp may lie before the present, and after it, in milliseconds.
    pub max_age: Option<i64>,
    pub max_lead: Option<i64>,
    /// After how many milliseconds from its own timestamp a record is deleted.
    pub retention: Option<i64>,
}

#[derive(Clone, PartialEq)]
pub struct Topics {
    pub inputs: Vec<Topic>,
    pub output: Topic,
    pub unmatched: Option<Topic>,
    pub dead_letter: Option<Topic>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unready {
    #[error(
        "cannot reach the brokers at {brokers}: {reason}; are kafka.brokers and security.protocol right, and the cluster up?"
    )]
    Unreachable { brokers: String, reason: String },
    #[error(transparent)]
    Misconfigured(#[from] Problems),
}

/// Gives the topics and any warnings. Blocks for a bounded time.
pub fn inspect(settings: &Settings, runtime: &Handle) -> Result<(Topics, Vec<Problem>), Unready> {
    let config = &settings.config;
    let mut problems = Problems::default();
    let read: Vec<_> = config.inputs().into_iter().map(|topic| ("kafka.input", topic)).collect();
    let written: Vec<_> = config.destinations().collect();
    let configured: Vec<_> = read.iter().chain(&written).map(|(_, name)| *name).collect();
    // Each client by its own settings, since they may have different credentials.
    let inputs = describe(&settings.consumer, &read, &configured, runtime, &mut problems)?;
    let written = describe(&settings.producer, &written, &configured, runtime, &mut problems)?;
    let find = |name: Option<&String>| {
        let topic = written.iter().find(|topic| Some(&topic.name) == name)?;
        let limit = settings.producer.number("message.max.bytes").unwrap_or(usize::MAX);
        Some(Topic { max_message_bytes: topic.max_message_bytes.min(limit), ..topic.clone() })
    };
    let Some(output) = find(Some(&config.output)) else {
        return Err(problems.into());
    };
    let (unmatched, dead_letter) =
        (find(config.unmatched.as_ref()), find(config.dead_letter.as_ref()));
    for input in &inputs {
        if config.partitioning == Partitioning::Same && input.partitions > output.partitions {
            problems.add("kafka.partitioning", too_few_partitions(&output, input.partitions));
        }
        if let Some(dead) = &dead_letter
            && dead.max_message_bytes < input.max_message_bytes
        {
            problems.warn("kafka.dead_letter", format!(
                "`{}` takes {} bytes but `{}` takes {}, so a large rejected record would stop the worker; raise max.message.bytes on `{0}`",
                dead.name, dead.max_message_bytes, input.name, input.max_message_bytes
            ));
        }
    }
    Ok((Topics { inputs, output, unmatched, dead_letter }, problems.into_result()?))
}

pub fn too_few_partitions(output: &Topic, needed: i32) -> String {
    format!(
        "`same` needs {needed} partitions in kafka.output, and `{}` has {}; add partitions to it, or use `key`",
        output.name, output.partitions
    )
}

/// The topics that exist, of those `wanted` by some key. The others are noted in `problems`.
fn describe(
    client: &ClientSettings,
    wanted: &[(&str, &str)],
    configured: &[&str],
    runtime: &Handle,
    problems: &mut Problems,
) -> Result<Vec<Topic>, Unready> {
    match client.oidc.as_ref().map(|oidc| oidc.start(runtime)) {
        Some(Err(NoToken::Refused(fix))) => {
            return Err(Problems::from(Problem::new(client.security_key, fix)).into());
        }
        Some(Err(NoToken::Unreachable(reason))) => return Err(unreachable(&client.config, reason)),
        _ => {}
    }
    let partitions = partition_counts(client)?;
    let mut settings =
        topic_settings(client, wanted.iter().map(|(_, name)| *name).collect(), runtime)?;
    let mut topics = Vec::new();
    for (key, name) in wanted {
        let Some(&partitions) = partitions.get(*name) else {
            // A topic that has another part in this job is not the one that was meant.
            let others =
                partitions.keys().map(String::as_str).filter(|other| !configured.contains(other));
            let hint = did_you_mean(name, others);
            problems.add(*key, format!("the topic `{name}` does not exist, or this user may not see it; create it or grant access{hint}"));
            continue;
        };
        let settings = settings.entry((*name).to_owned()).or_default();
        if !settings.contains_key("max.message.bytes") && *key != "kafka.input" {
            problems.warn(*key, format!("the size limit of `{name}` may not be read, so it is taken to be {DEFAULT_MAX_MESSAGE_BYTES} bytes; grant DescribeConfigs on it"));
        }
        topics.push(Topic::new(name, partitions, settings));
    }
    Ok(topics)
}

impl Topic {
    fn new(name: &str, partitions: i32, settings: &BTreeMap<String, String>) -> Self {
        let has =
            |name: &str, word: &str| settings.get(name).is_some_and(|value| value.contains(word));
        let number = |name: &str| {
            settings.get(name)?.parse().ok().filter(|number| (0..i64::MAX).contains(number))
        };
        // Otherwise the broker stamps each record itself.
        let keeps_timestamps = has("message.timestamp.type", "CreateTime");
        // Brokers before 3.6 have one setting for both directions.
        let timestamp_limit = |name: &str| {
            number(name)
                .or(number("message.timestamp.difference.max.ms"))
                .filter(|_| keeps_timestamps)
        };
        Self {
            name: name.to_owned(),
            partitions,
            max_message_bytes: number("max.message.bytes")
                .map_or(DEFAULT_MAX_MESSAGE_BYTES, |bytes| bytes as usize),
            is_compacted: has("cleanup.policy", "compact"),
            max_age: timestamp_limit("message.timestamp.before.max.ms"),
            max_lead: timestamp_limit("message.timestamp.after.max.ms"),
            retention: number("retention.ms")
                .filter(|_| keeps_timestamps && has("cleanup.policy", "delete")),
        }
    }
}

fn partition_counts(client: &ClientSettings) -> Result<BTreeMap<String, i32>, Unready> {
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

/// Leaves out a topic that does not exist, or whose settings this user may not read.
fn topic_settings(
    client: &ClientSettings,
    topics: BTreeSet<&str>,
    runtime: &Handle,
) -> Result<BTreeMap<String, BTreeMap<String, String>>, Unready> {
    let admin: AdminClient<_> = client
        .anonymous()
        .create_with_context(ErrorCollector::default())
        .map_err(refused_properties)?;
    client.token_feed().supply(admin.inner());
    let names: Vec<_> = topics.iter().copied().map(ResourceSpecifier::Topic).collect();
    let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
    let described = runtime
        .block_on(admin.describe_configs(&names, &options))
        .map_err(|error| unreachable(&client.config, error.to_string()))?;
    // Dropping it takes a tenth of a second, which start-up need not wait for.
    runtime.spawn_blocking(move || drop(admin));

    let mut settings = BTreeMap::new();
    for ConfigResource { specifier, entries } in described.into_iter().flatten() {
        if let OwnedResourceSpecifier::Topic(name) = specifier {
            let entries = entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?)));
            settings.insert(name, entries.collect());
        }
    }
    Ok(settings)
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
