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

use super::client_log::ErrorCollector;
use super::{Settings, refusal};
use crate::config::{Partitioning, Problem, Problems, Properties};
use crate::suggest::did_you_mean;

const TIMEOUT: Duration = Duration::from_secs(4);
/// The brokers' default, assumed where the topic's own may not be read.
const DEFAULT_MAX_MESSAGE_BYTES: usize = 1_048_588;

#[derive(Clone, PartialEq)]
pub struct Topic {
    pub name: String,
    pub partitions: i32,
    pub max_message_bytes: usize,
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

/// Gives the topics and any warnings. Blocks for some seconds at most.
pub fn inspect(settings: &Settings, runtime: &Handle) -> Result<(Topics, Vec<Problem>), Unready> {
    let config = &settings.config;
    let mut problems = Problems::default();
    // Each client by its own settings, since they may have different credentials.
    let inputs: Vec<_> = config.inputs().into_iter().map(|topic| ("kafka.input", topic)).collect();
    let consumer = (&settings.consumer, security_section("kafka.consumer", &config.consumer));
    let inputs = describe(consumer, &inputs, runtime, &mut problems)?;
    let written = describe(
        (&settings.producer, security_section("kafka.producer", &config.producer)),
        &config.destinations().collect::<Vec<_>>(),
        runtime,
        &mut problems,
    )?;
    let find = |name: Option<&String>| {
        let topic = written.iter().find(|topic| Some(&topic.name) == name)?;
        let limit = settings.producer_number("message.max.bytes").unwrap_or(usize::MAX);
        Some(Topic { max_message_bytes: topic.max_message_bytes.min(limit), ..topic.clone() })
    };
    let Some(output) = find(Some(&config.output)) else {
        return Err(problems.into());
    };
    let topics = Topics {
        inputs,
        output,
        unmatched: find(config.unmatched.as_ref()),
        dead_letter: find(config.dead_letter.as_ref()),
    };
    for input in &topics.inputs {
        if config.partitioning == Partitioning::Same && input.partitions > topics.output.partitions
        {
            problems
                .add("kafka.partitioning", too_few_partitions(&topics.output, input.partitions));
        }
        if let Some(dead) = topics
            .dead_letter
            .as_ref()
            .filter(|dead| dead.max_message_bytes < input.max_message_bytes)
        {
            problems.warn("kafka.dead_letter", format!(
                "`{}` takes {} bytes but `{}` takes {}, so a large rejected record would stop the worker; raise max.message.bytes on `{0}`",
                dead.name, dead.max_message_bytes, input.name, input.max_message_bytes
            ));
        }
    }
    Ok((topics, problems.into_result()?))
}

pub fn too_few_partitions(output: &Topic, needed: i32) -> String {
    format!(
        "`same` needs {needed} partitions in kafka.output, and `{}` has {}; add partitions to it, or use `key`",
        output.name, output.partitions
    )
}

/// Where to look when a client is refused: among its own properties, if any are about security.
fn security_section(own_section: &'static str, own: &Properties) -> &'static str {
    let is_security = |name: &String| {
        ["sasl.", "ssl.", "security."].iter().any(|prefix| name.starts_with(prefix))
    };
    if own.0.keys().any(is_security) { own_section } else { "kafka.properties" }
}

/// The topics that exist. The others are noted in `problems`.
fn describe(
    (client, section): (&ClientConfig, &str),
    wanted: &[(&str, &str)],
    runtime: &Handle,
    problems: &mut Problems,
) -> Result<Vec<Topic>, Unready> {
    let mut client = client.clone();
    // Only a bystander: it must neither join the group nor fence a producer.
    for identity in ["group.id", "group.instance.id", "transactional.id", "enable.idempotence"] {
        client.remove(identity);
    }
    let partitions = partition_counts(&client, section)?;
    let limits = size_limits(&client, wanted.iter().map(|(_, name)| *name).collect(), runtime)?;
    let mut topics = Vec::new();
    for (key, name) in wanted {
        if let Some(&partitions) = partitions.get(*name) {
            let limit = limits.get(*name).copied();
            if limit.is_none() && *key != "kafka.input" {
                problems.warn(*key, format!("the size limit of `{name}` may not be read, so it is taken to be {DEFAULT_MAX_MESSAGE_BYTES} bytes; grant DescribeConfigs on it"));
            }
            topics.push(Topic {
                name: (*name).to_owned(),
                partitions,
                max_message_bytes: limit.unwrap_or(DEFAULT_MAX_MESSAGE_BYTES),
            });
        } else {
            let hint = did_you_mean(name, partitions.keys().map(String::as_str));
            problems.add(*key, format!("the topic `{name}` does not exist, or this user may not see it; create it or grant access{hint}"));
        }
    }
    Ok(topics)
}

fn partition_counts(
    client: &ClientConfig,
    section: &str,
) -> Result<BTreeMap<String, i32>, Unready> {
    let observer: BaseConsumer<_> =
        client.create_with_context(ErrorCollector::default()).map_err(refused_properties)?;
    let started = Instant::now();
    // Short tries at first, so that a wrong password is told at once.
    let mut patience = Duration::from_millis(250);
    loop {
        let error = match observer.fetch_metadata(None, patience) {
            Ok(metadata) => {
                return Ok(metadata
                    .topics()
                    .iter()
                    .map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32))
                    .collect());
            }
            Err(error) => error,
        };
        while observer.poll(Duration::from_millis(20)).is_some() && started.elapsed() < TIMEOUT {}
        let errors = observer.context().0.lock();
        for (code, reason) in errors.iter() {
            if let Some(fix) = refusal::fix_for(*code, reason) {
                return Err(
                    Problems::from(Problem::new(section, format!("{fix} ({reason})"))).into()
                );
            }
        }
        patience *= 2;
        if started.elapsed() + patience > TIMEOUT + TIMEOUT / 4 {
            return Err(unreachable(
                client,
                errors.last().map_or(error.to_string(), |(_, reason)| reason.clone()),
            ));
        }
    }
}

/// Leaves out a topic that does not exist, or whose settings this user may not read.
fn size_limits(
    client: &ClientConfig,
    topics: BTreeSet<&str>,
    runtime: &Handle,
) -> Result<BTreeMap<String, usize>, Unready> {
    let admin: AdminClient<_> =
        client.create_with_context(ErrorCollector::default()).map_err(refused_properties)?;
    let names: Vec<_> = topics.iter().copied().map(ResourceSpecifier::Topic).collect();
    let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
    let described = runtime
        .block_on(admin.describe_configs(&names, &options))
        .map_err(|error| unreachable(client, error.to_string()))?;

    // Dropping it takes a tenth of a second, which start-up need not wait for.
    runtime.spawn_blocking(move || drop(admin));
    let entry = |resource: ConfigResource| {
        let limit = resource.get("max.message.bytes")?.value.as_ref()?.parse().ok()?;
        let OwnedResourceSpecifier::Topic(name) = resource.specifier else { return None };
        Some((name, limit))
    };
    Ok(described.into_iter().flatten().filter_map(entry).collect())
}

pub fn unreachable(client: &ClientConfig, reason: String) -> Unready {
    Unready::Unreachable {
        brokers: client.get("bootstrap.servers").unwrap_or_default().to_owned(),
        reason,
    }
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
