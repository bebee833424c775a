//! librdkafka's properties: ours, the user's, and those that the promises depend on.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use secrecy::ExposeSecret;
use url::Url;

use super::Inputs;
use crate::config::{Delivery, Kafka, Problems, Properties};

/// Other names of a property, and the name used here.
const ALIASES: [(&str, &str); 9] = [
    ("request.required.acks", "acks"),
    ("auto.commit.enable", "enable.auto.commit"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("compression.codec", "compression.type"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("message.send.max.retries", "retries"),
    ("sasl.mechanisms", "sasl.mechanism"),
];

/// Properties that users may not change: the values that agree with ours, and the reason.
const FIXED: [(&str, &[&str], &str); 17] = [
    ("bootstrap.servers", &[], "set kafka.brokers instead"),
    ("group.id", &[], "set kafka.group instead"),
    ("transactional.id", &[], "set kafka.delivery and kafka.instance instead"),
    ("acks", &["all", "-1"], "a record could be lost after its offset was committed"),
    ("enable.idempotence", &["true"], "retries could repeat and reorder records"),
    ("retries", &["2147483647"], "a record that ran out of them would be overtaken"),
    ("queuing.strategy", &["fifo"], "records would be reordered"),
    (
        "partitioner",
        &["murmur2_random"],
        "keys would not land where a Java producer puts them; see kafka.partitioning",
    ),
    ("delivery.report.only.error", &["false"], "inlay needs every acknowledgement"),
    ("queue.buffering.max.messages", &[], "set limits.in_flight instead"),
    ("queue.buffering.max.kbytes", &[], "set limits.in_flight instead"),
    ("enable.auto.commit", &[], "inlay commits offsets itself, after acknowledgement"),
    (
        "enable.auto.offset.store",
        &["false"],
        "offsets would be committed before their records are safe",
    ),
    (
        "auto.offset.reset",
        &["earliest", "smallest", "beginning"],
        "records could be skipped; to start elsewhere, set the group's offsets first",
    ),
    ("isolation.level", &["read_committed"], "aborted records would be passed on"),
    ("enable.partition.eof", &[], "inlay sets it for --exit-at-end"),
    ("allow.auto.create.topics", &["false"], "a misspelt topic would be created"),
];

const CONSUMER_DEFAULTS: [(&str, &str); 7] = [
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "earliest"),
    ("isolation.level", "read_committed"),
    ("auto.commit.interval.ms", "500"),
    // The prefetch is memory outside the window, and fetches grow when they are decompressed.
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "10000"),
    // The library's one second starves a fast consumer.
    ("fetch.queue.backoff.ms", "5"),
];

const PRODUCER_DEFAULTS: [(&str, &str); 6] = [
    ("enable.idempotence", "true"),
    ("partitioner", "murmur2_random"),
    ("compression.type", "lz4"),
    // Records arrive a batch at a time, so there is little to wait for.
    ("linger.ms", "2"),
    // The window bounds the queue.
    ("queue.buffering.max.messages", "0"),
    ("queue.buffering.max.kbytes", "2147483647"),
];

/// Has no `Debug`: the client configurations hold secrets.
pub struct Settings {
    pub config: Kafka,
    pub(super) inputs: Inputs,
    pub(super) consumer: ClientConfig,
    pub(super) producer: ClientConfig,
    /// How long a record may go unacknowledged, where librdkafka is not the one to decide.
    pub(super) message_timeout: Option<Duration>,
}

impl Settings {
    /// The result is fit to use only if no error was added to `problems`.
    pub fn new(config: Kafka, problems: &mut Problems) -> Self {
        let both = accepted("kafka.properties", &config.properties, problems);
        let consumer = accepted("kafka.consumer", &config.consumer, problems);
        let producer = accepted("kafka.producer", &config.producer, problems);
        let is_transactional = config.delivery == Delivery::ExactlyOnce;

        let mut consumer = client_config(&config, &CONSUMER_DEFAULTS, [&both, &consumer]);
        consumer.set("group.id", &config.group);
        // This commits only the offsets that the window has stored.
        consumer.set("enable.auto.commit", (!is_transactional).to_string());
        if !consumer
            .get("group.protocol")
            .is_some_and(|protocol| protocol.eq_ignore_ascii_case("consumer"))
        {
            set_default(&mut consumer, "partition.assignment.strategy", "cooperative-sticky");
            // Members hear of a rebalance through heartbeats, and a moving partition waits for them.
            set_default(&mut consumer, "heartbeat.interval.ms", "500");
        }
        if consumer.get("message.max.bytes").is_none() {
            set_default(&mut consumer, "fetch.max.bytes", "1048576");
        }

        let mut producer = client_config(&config, &PRODUCER_DEFAULTS, [&both, &producer]);
        let mut message_timeout = None;
        if is_transactional {
            producer.set("transactional.id", format!("{}-{}", config.group, config.instance()));
            set_default(&mut producer, "transaction.timeout.ms", "20000");
        } else {
            // librdkafka would give up on one record and deliver those behind it.
            message_timeout = millis(&producer, "message.timeout.ms");
            producer.set("message.timeout.ms", "0");
        }
        Self {
            inputs: Inputs(config.inputs().into_iter().map(String::from).collect()),
            config,
            consumer,
            producer,
            message_timeout,
        }
    }

    pub(super) fn transaction_timeout(&self) -> Option<Duration> {
        self.producer.get("transactional.id")?;
        millis(&self.producer, "transaction.timeout.ms")
    }

    pub(super) fn producer_number(&self, property: &str) -> Option<usize> {
        self.producer.get(property)?.parse().ok()
    }
}

fn client_config(
    config: &Kafka,
    defaults: &[(&str, &str)],
    overrides: [&BTreeMap<&str, &str>; 2],
) -> ClientConfig {
    let mut client = ClientConfig::new();
    client.set("bootstrap.servers", config.brokers.join(","));
    client.set("client.id", format!("inlay-{}", config.instance()));
    client.set("allow.auto.create.topics", "false");
    for (name, value) in defaults
        .iter()
        .copied()
        .chain(overrides.into_iter().flatten().map(|(name, value)| (*name, *value)))
    {
        client.set(name, value);
    }
    client.set_log_level(if client.get("debug").is_some() {
        RDKafkaLogLevel::Debug
    } else {
        RDKafkaLogLevel::Info
    });
    client
}

/// Zero means never.
fn millis(client: &ClientConfig, property: &str) -> Option<Duration> {
    client.get(property)?.parse().ok().filter(|millis| *millis > 0).map(Duration::from_millis)
}

fn set_default(client: &mut ClientConfig, name: &str, value: &str) {
    if client.get(name).is_none() {
        client.set(name, value);
    }
}

/// The user's properties under their canonical names, less those noted in `problems`.
fn accepted<'a>(
    section: &str,
    properties: &'a Properties,
    problems: &mut Problems,
) -> BTreeMap<&'a str, &'a str> {
    let accept = |(written, value): (&'a String, &'a secrecy::SecretString)| {
        let (name, value) = (canonical(written), value.expose_secret());
        problems.note(format!("{section}.{written}"), check(name, value)).map(|()| (name, value))
    };
    properties.0.iter().filter_map(accept).collect()
}

fn canonical(name: &str) -> &str {
    // librdkafka also takes each topic-level property with `topic.` before it.
    let is_global = name.starts_with("topic.metadata.") || name == "topic.blacklist";
    let name = name.strip_prefix("topic.").filter(|_| !is_global).unwrap_or(name);
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, canonical)| canonical)
}

fn check(name: &str, value: &str) -> Result<(), String> {
    if let Some((_, agreeing, reason)) = FIXED.iter().find(|(fixed, ..)| *fixed == name)
        && !agreeing.contains(&value.to_lowercase().as_str())
    {
        return Err(format!("`{value}` is refused: {reason}; remove the property"));
    }
    // librdkafka prints paths and URLs freely, so a secret must not get into one.
    if (name.ends_with(".location") || name.ends_with(".file")) && value.contains("-----BEGIN") {
        return Err("holds PEM text; give a path, or use the property that ends in `.pem`".into());
    }
    if name.ends_with(".url") && Url::parse(value).is_ok_and(|url| url.password().is_some()) {
        return Err("holds a password; give it as sasl.oauthbearer.client.secret".into());
    }
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(_, reason, ..)) => {
            let reason = if Properties::is_secret(name) { without(value, &reason) } else { reason };
            let needs_curl = reason.contains("not supported in this build")
                && name.starts_with("sasl.oauthbearer");
            let fix = if needs_curl {
                "install libcurl's headers and build inlay again"
            } else {
                "see librdkafka's CONFIGURATION.md"
            };
            Err(format!("{}; {fix}", reason.trim_end_matches('.')))
        }
        Err(_) => Err("holds a NUL character; remove it".to_owned()),
    }
}

/// librdkafka puts a value in quotes or at the end. Elsewhere, a match is part of another word.
fn without(secret: &str, reason: &str) -> String {
    match reason.strip_suffix(&format!(": {secret}")) {
        Some(start) => start.to_owned(),
        None => reason.replace(&format!("\"{secret}\""), "\"…\""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hiding_a_secret_leaves_the_words_around_it_whole() {
        assert_eq!(
            without("a", r#"Invalid value "a" for "sasl""#),
            r#"Invalid value "…" for "sasl""#
        );
        assert_eq!(without("a", r#"Invalid value for "sasl": a"#), r#"Invalid value for "sasl""#);
        let misspelt = check("sasl.password2", "o").unwrap_err();
        assert!(misspelt.starts_with(r#"No such configuration property: "sasl.password2""#));
    }
}
