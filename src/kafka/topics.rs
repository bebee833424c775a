//! What the worker has to know of its topics, and what is wrong with them.

use std::collections::BTreeMap;

use super::seam::{Environment, Side, TopicSettings};
use super::settings::Settings;
use super::{event_hubs, features, output_cluster};
use crate::config::{Destination, Partitioning, Problem, Problems, TopicNames};
use crate::failure::Failure;
use crate::suggest::{nearest_topic, nearest_written_topic};

/// The brokers' default, assumed where the topic's own may not be read.
pub const DEFAULT_MAX_MESSAGE_BYTES: usize = 1_048_588;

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
    /// Whether its brokers tell nobody of settings, so that those above are guesses.
    pub are_settings_untold: bool,
}

/// By name. Lacks a topic while that does not exist.
pub type WrittenTopics = BTreeMap<String, Topic>;

pub fn first_compacted(topics: &WrittenTopics) -> Option<&Topic> {
    topics.values().find(|topic| topic.may_be_compacted())
}

pub fn is_any_compacted(topics: &WrittenTopics) -> bool {
    first_compacted(topics).is_some()
}

/// Those that a record of this input can reach unless it is rejected, each once.
pub fn reached_from<'t>(
    written: &'t WrittenTopics,
    input: &str,
    names: &TopicNames,
) -> impl Iterator<Item = &'t Topic> + use<'t> {
    let destinations = [&names.output].into_iter().chain(&names.unmatched).chain(&names.routes);
    let reached = Vec::from_iter(destinations.map(|it| it.for_input(input).into_owned()));
    written.values().filter(move |topic| reached.contains(&topic.name))
}

pub struct Topics {
    pub inputs: Vec<Topic>,
    pub written: WrittenTopics,
}

pub struct Inspection {
    pub topics: Topics,
    pub warnings: Vec<Problem>,
    /// About topics that only some inputs need. A worker can start without them.
    pub awaited: Vec<Problem>,
}

/// Whether a missing topic to write to is an error, or only a warning.
#[derive(Clone, Copy, PartialEq)]
pub enum WrittenTopicsAre {
    Needed,
    Optional,
}

/// Blocks for a bounded time.
pub fn inspect(
    settings: &Settings,
    written_topics: WrittenTopicsAre,
    environment: &dyn Environment,
) -> Result<Inspection, Failure> {
    let names = &settings.names;
    let readable = environment.partition_counts(Side::Consumer)?;
    let writable = environment.partition_counts(Side::Producer)?;
    let inputs = names.inputs_among(readable.keys().map(String::as_str));
    let mut destinations = BTreeMap::<String, Vec<&Destination>>::new();
    for destination in names.destinations() {
        if destination.depends_on_input() {
            for input in &inputs {
                destinations
                    .entry(destination.for_input(input).into())
                    .or_default()
                    .push(destination);
            }
        } else {
            destinations.entry(destination.written.clone()).or_default().push(destination);
        }
    }
    // A topic that has another part in this job is not the one that was meant.
    let is_unused = |topic: &&String| !inputs.contains(topic) && !destinations.contains_key(*topic);
    let missing_input = |name: &str| {
        let hint = nearest_topic(name, readable.keys().filter(is_unused).map(String::as_str));
        format!(
            "the topic `{name}` does not exist, or this user may not see it; create it or grant access{hint}"
        )
    };
    let missing_destination = |name: &str| {
        let others = writable.keys().filter(is_unused).map(String::as_str);
        let hint = nearest_written_topic(name, &inputs, others);
        let place =
            if settings.config.output_cluster.is_some() { " in kafka.output_cluster" } else { "" };
        format!(
            "the topic `{name}` does not exist{place}, or this user may not see it; use `inlay run --create-topics`, create it yourself, or grant access{hint}"
        )
    };

    let mut problems = Problems::default();
    let mut awaited = Vec::new();
    let mut topics = Topics { inputs: Vec::new(), written: BTreeMap::new() };
    let mut described = environment.topic_settings(Side::Consumer, &inputs)?.unwrap_or_default();
    for name in &inputs {
        match readable.get(name) {
            Some(partitions) => topics.inputs.push(Topic::new(
                name,
                *partitions,
                &described.remove(name).unwrap_or_default(),
            )),
            None => problems.add("kafka.input", missing_input(name)),
        }
    }
    if inputs.is_empty() {
        problems
            .warn("kafka.input", "no topic matches the pattern yet, or this user may not see it");
    }
    let wanted = Vec::from_iter(destinations.keys().cloned());
    let mut described = environment.topic_settings(Side::Producer, &wanted)?;
    for (name, destinations) in &destinations {
        let Some(&partitions) = writable.get(name) else {
            for destination in destinations {
                let problem = Problem::new(&destination.key, missing_destination(name));
                if written_topics == WrittenTopicsAre::Optional {
                    problems.warnings.push(problem)
                } else if destination.depends_on_input() {
                    awaited.push(problem)
                } else {
                    problems.push(problem)
                }
            }
            continue;
        };
        let own = described.as_mut().map(|all| all.remove(name).unwrap_or_default());
        let topic = Topic::written(name, partitions, own.as_ref(), settings);
        if topic.are_settings_untold {
            problems.warn(&destinations[0].key, format!("the brokers do not tell the settings of `{name}`, so it is written as if it were compacted, with a size limit of {} bytes", topic.max_message_bytes));
        } else if own.is_some_and(|own| own.is_empty()) {
            problems.warn(&destinations[0].key, format!("the settings of `{name}` may not be read, so its size limit is taken to be {DEFAULT_MAX_MESSAGE_BYTES} bytes, and inlay cannot see its compaction or retention; grant DescribeConfigs on it"));
        }
        topics.written.insert(name.clone(), topic);
    }
    check_fit(settings, &topics, &mut problems);
    problems.absorb(output_cluster::loops(settings, environment, &inputs)?);
    let compaction = first_compacted(&topics.written)
        .map(|topic| format!("`{}` {}", topic.name, topic.compaction()));
    problems.absorb(features::missing(settings, environment, &inputs, compaction)?);
    if let Err(problem) = check_delivery(settings, &topics.written) {
        problems.push(problem);
    }
    // The worker will not start anyway, so all that it lacks is told at once.
    if !problems.errors.is_empty() {
        problems.errors.append(&mut awaited);
    }
    Ok(Inspection { topics, warnings: problems.into_result()?, awaited })
}

/// A compacted topic would get transactions, and there are none across two clusters.
pub fn check_delivery(settings: &Settings, written: &WrittenTopics) -> Result<(), Problem> {
    if settings.config.output_cluster.is_some()
        && settings.config.delivery.is_none()
        && let Some(topic) = first_compacted(written)
    {
        let message = format!(
            "`{}` in kafka.output_cluster {}, and no transaction can span two clusters; set this to `at_least_once`, and accept that a worker which wakes from a freeze can overwrite newer values",
            topic.name,
            topic.compaction()
        );
        return Err(Problem::new("kafka.delivery", message));
    }
    Ok(())
}

/// Whether the topics that exist go together.
fn check_fit(settings: &Settings, topics: &Topics, problems: &mut Problems) {
    for input in &topics.inputs {
        let find =
            |destination: &Destination| topics.written.get(&*destination.for_input(&input.name));
        if let Some(output) = find(&settings.names.output)
            && settings.config.partitioning == Partitioning::Same
            && input.partitions > output.partitions
        {
            problems.add("kafka.partitioning", too_few_partitions(output, input.partitions));
        }
        if let Some(dead) = settings.names.dead_letter.as_ref().and_then(find)
            && dead.max_message_bytes < input.max_message_bytes
            && !dead.has_limit_of_event_hubs()
        {
            problems.warn("kafka.dead_letter", format!(
                "`{}` takes {} bytes but `{}` takes {}, so a large rejected record would stop the worker; raise max.message.bytes on `{0}`",
                dead.name, dead.max_message_bytes, input.name, input.max_message_bytes
            ));
        }
    }
    let is_dead_letter = |topic: &Topic| {
        settings.names.dead_letter.as_ref().is_some_and(|dead| dead.may_be(&topic.name))
    };
    let written = topics.written.values().filter(|topic| !is_dead_letter(topic));
    if settings.sets_key
        && let Some(topic) = topics.inputs.iter().chain(written).find(|topic| topic.is_compacted)
    {
        problems.warn("output.key", format!(
            "`{}` is compacted: a tombstone keeps its old key and so deletes nothing, unless the new one comes from a kafka…() function, and records that come to share a key replace each other; keep the key, or use topics that are not compacted",
            topic.name
        ));
    }
}

pub fn too_few_partitions(output: &Topic, needed: i32) -> String {
    format!(
        "`same` needs {needed} partitions in kafka.output, and `{}` has {}; add partitions to it, or use `key`",
        output.name, output.partitions
    )
}

impl Topic {
    /// The producer's own size limit applies to it too. `own` is `None` if its brokers tell no settings.
    pub fn written(
        name: &str,
        partitions: i32,
        own: Option<&TopicSettings>,
        settings: &Settings,
    ) -> Self {
        let topic = Self::new(name, partitions, own.unwrap_or(&TopicSettings::new()));
        let limit = settings.producer.number("message.max.bytes");
        let max_message_bytes = match own {
            Some(_) => topic.max_message_bytes.min(limit.unwrap_or(usize::MAX)),
            None => limit.unwrap_or(event_hubs::MAX_BATCH_SIZE),
        };
        Self { max_message_bytes, are_settings_untold: own.is_none(), ..topic }
    }

    /// One whose brokers do not tell has to be taken for compacted.
    pub fn may_be_compacted(&self) -> bool {
        self.is_compacted || self.are_settings_untold
    }

    /// For a topic that [`first_compacted`] gives, the words that follow its name.
    pub fn compaction(&self) -> &'static str {
        if self.is_compacted {
            "is compacted"
        } else {
            "may be compacted (its brokers do not tell)"
        }
    }

    /// No setting of the topic raises that.
    pub fn has_limit_of_event_hubs(&self) -> bool {
        self.max_message_bytes == event_hubs::MAX_BATCH_SIZE
    }

    fn new(name: &str, partitions: i32, settings: &TopicSettings) -> Self {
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
            are_settings_untold: false,
        }
    }
}
