//! The topics that `run --create-topics` has to create, and how they are set up.

use std::collections::{BTreeMap, BTreeSet};

use super::output_cluster;
use super::seam::{Environment, Side, TopicSettings};
use super::settings::Settings;
use super::topics::DEFAULT_MAX_MESSAGE_BYTES;
use crate::config::{Destination, Problem};
use crate::failure::Failure;

const POLICY: &str = "cleanup.policy";
const RETENTION: &str = "retention.ms";
const SIZE_LIMIT: &str = "max.message.bytes";

pub struct MissingTopic {
    /// Where it stands in the configuration.
    pub key: String,
    pub name: String,
    pub partitions: i32,
    /// The brokers' defaults hold for the rest.
    pub settings: TopicSettings,
}

/// An input whose records can come to a missing topic.
struct Feeder<'a> {
    partitions: i32,
    /// `None` if the brokers do not tell them.
    settings: Option<&'a TopicSettings>,
}

/// Blocks for a bounded time.
pub fn missing_topics(
    settings: &Settings,
    environment: &dyn Environment,
) -> Result<Vec<MissingTopic>, Failure> {
    let names = &settings.names;
    let readable = environment.partition_counts(Side::Consumer)?;
    let writable = environment.partition_counts(Side::Producer)?;
    let inputs = names.inputs_among(readable.keys().map(String::as_str));
    // The worker will name the missing input, and a misspelt one must leave no topics behind.
    if inputs.iter().any(|input| !readable.contains_key(input)) {
        return Ok(Vec::new());
    }
    output_cluster::loops(settings, environment, &inputs)?.into_result()?;
    let described = environment.topic_settings(Side::Consumer, &inputs)?.unwrap_or_default();

    let mut missing = BTreeMap::new();
    let mut add = |destination: &Destination, is_output: bool| -> Result<(), Problem> {
        let mut feeders = BTreeMap::<String, Vec<Feeder<'_>>>::new();
        if !destination.depends_on_input() {
            feeders.insert(destination.written.clone(), Vec::new());
        }
        for input in &inputs {
            let feeder = Feeder { partitions: readable[input], settings: described.get(input) };
            feeders.entry(destination.for_input(input).into()).or_default().push(feeder);
        }
        for (name, feeders) in feeders {
            if !writable.contains_key(&name) && !missing.contains_key(&name) {
                let topic = MissingTopic::new(&destination.key, &name, &feeders, is_output)?;
                missing.insert(name, topic);
            }
        }
        Ok(())
    };
    // A topic with two parts in the job is made for the first, so that no dead letter is compacted away.
    names.dead_letter.iter().try_for_each(|topic| add(topic, false))?;
    [&names.output].into_iter().chain(&names.routes).try_for_each(|topic| add(topic, true))?;
    names.unmatched.iter().try_for_each(|topic| add(topic, false))?;
    Ok(missing.into_values().collect())
}

impl MissingTopic {
    fn new(
        key: &str,
        name: &str,
        feeders: &[Feeder<'_>],
        is_output: bool,
    ) -> Result<Self, Problem> {
        let refusal = |reason: &str| {
            Problem::new(key, format!("cannot create `{name}`, since {reason}; create it yourself"))
        };
        let partitions = feeders.iter().map(|feeder| feeder.partitions).max();
        let partitions = partitions.ok_or_else(|| refusal("no topic matches kafka.input yet"))?;
        let numbers = |setting: &str| -> Vec<i64> {
            feeders
                .iter()
                .filter_map(|feeder| feeder.settings?.get(setting)?.parse().ok())
                .collect()
        };
        let policy =
            if is_output { common_policy(feeders).map_err(refusal)? } else { "delete".into() };

        let mut settings = TopicSettings::new();
        // The brokers' default could delete rows that the input keeps. A negative one is for ever.
        let retention = numbers(RETENTION).into_iter().max_by_key(|millis| (*millis < 0, *millis));
        if let Some(millis) = retention.filter(|_| policy == "compact,delete") {
            settings.insert(RETENTION.into(), millis.to_string());
        }
        if let Some(bytes) = numbers(SIZE_LIMIT).into_iter().max()
            && bytes > DEFAULT_MAX_MESSAGE_BYTES as i64
        {
            settings.insert(SIZE_LIMIT.into(), bytes.to_string());
        }
        settings.insert(POLICY.into(), policy);
        Ok(Self { key: key.to_owned(), name: name.to_owned(), partitions, settings })
    }
}

/// Either guess could lose records: compaction those of a stream, and deletion the rows of a table.
fn common_policy(feeders: &[Feeder<'_>]) -> Result<String, &'static str> {
    let mut policies = BTreeSet::new();
    for feeder in feeders {
        let policy = feeder.settings.and_then(|settings| settings.get(POLICY));
        let policy =
            policy.ok_or("the input's cleanup.policy cannot be read without DescribeConfigs")?;
        let words = BTreeSet::from_iter(policy.split(',').map(str::trim));
        policies.insert(Vec::from_iter(words).join(","));
    }
    let policy = policies.pop_first().filter(|_| policies.is_empty());
    policy.ok_or("its inputs differ in their cleanup.policy")
}
