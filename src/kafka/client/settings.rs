//! librdkafka's properties: ours, the user's, and those that the promises depend on.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use secrecy::ExposeSecret;
use url::Url;

use super::WrittenTopics;
use super::oidc::{self, Oidc, TokenFeed};
use crate::config::{Delivery, Kafka, Output, Problems, Properties, Timestamp, TopicNames};
use crate::kafka::librdkafka;
use crate::kafka::partitions::Inputs;

/// Other names of a property, and the name used here.
const ALIASES: [(&str, &str); 11] = [
    ("request.required.acks", "acks"),
    ("auto.commit.enable", "enable.auto.commit"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("compression.codec", "compression.type"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("message.send.max.retries", "retries"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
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
    ("enable.partition.eof", &[], "inlay finds the end of a partition by itself"),
    ("allow.auto.create.topics", &["false"], "a misspelt topic would be created"),
];

const CONSUMER_DEFAULTS: [(&str, &str); 6] = [
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "earliest"),
    ("isolation.level", "read_committed"),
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

/// The most that one broker sends at a time, unless a single batch is larger.
const FETCH_SIZE: usize = 256 << 10;
/// Under the `consumer` protocol only the brokers know the session's length. They allow none this short by default.
const ASSUMED_SESSION: Duration = Duration::from_secs(10);

/// Has no `Debug`: the client configurations hold secrets.
pub struct Settings {
    pub config: Kafka,
    pub names: TopicNames,
    /// Whether `output` gives records another key.
    pub(in crate::kafka) sets_key: bool,
    pub(in crate::kafka) timestamp: Timestamp,
    pub(in crate::kafka) has_registry: bool,
    pub(in crate::kafka) transactional_id: String,
    pub(in crate::kafka) inputs: Inputs,
    pub(in crate::kafka) consumer: ClientSettings,
    pub(in crate::kafka) producer: ClientSettings,
}

pub struct ClientSettings {
    pub config: ClientConfig,
    pub oidc: Option<Arc<Oidc>>,
    /// Where to look when the client is refused: among its own properties, if any are about security.
    pub security_key: &'static str,
}

impl Settings {
    pub fn new(
        config: Kafka,
        output: &Output,
        has_registry: bool,
        problems: &mut Problems,
    ) -> Option<Self> {
        let names = TopicNames::new(&config, &output.routes, problems);
        let both = accepted("kafka.properties", &config.properties, problems);
        let mut client = |key, own: &Properties, defaults: &[(&'static str, &'static str)]| {
            ClientSettings::new(&config, defaults, &both, (key, own), problems)
        };
        let consumer = client("kafka.consumer", &config.consumer, &CONSUMER_DEFAULTS);
        let producer = client("kafka.producer", &config.producer, &PRODUCER_DEFAULTS);
        let (mut consumer, producer) = consumer
            .zip(producer)
            .filter(|_| problems.is_sound("kafka") && problems.is_sound("output.routes"))?;
        complete_consumer(&mut consumer.config, &config);
        Some(Self {
            transactional_id: transactional_id(&config),
            config,
            names,
            sets_key: output.key.is_some(),
            has_registry,
            timestamp: output.timestamp,
            inputs: Inputs::default(),
            consumer,
            producer,
        })
    }

    /// In a compacted topic a late repeat would stay as its key's last value, so those get transactions.
    pub fn delivery(&self, topics: &WrittenTopics) -> Delivery {
        let is_any_compacted = topics.values().any(|topic| topic.is_compacted);
        let fitting = if is_any_compacted { Delivery::ExactlyOnce } else { Delivery::AtLeastOnce };
        self.config.delivery.unwrap_or(fitting)
    }

    /// Of the consumer that joins the group.
    pub(in crate::kafka) fn member_config(&self, delivery: Delivery) -> ClientConfig {
        let mut config = self.consumer.config.clone();
        // With no timer, this only commits the stored offsets of partitions that are handed over.
        config.set("enable.auto.commit", (delivery == Delivery::AtLeastOnce).to_string());
        config.set("auto.commit.interval.ms", "0");
        librdkafka::log_rejoins(&mut config);
        config
    }

    pub(in crate::kafka) fn producer_config(&self, delivery: Delivery) -> ClientConfig {
        let mut config = self.producer.config.clone();
        if delivery == Delivery::ExactlyOnce {
            config.set("transactional.id", &self.transactional_id);
            config
                .set("transaction.timeout.ms", self.transaction_timeout().as_millis().to_string());
        } else {
            // Otherwise librdkafka would give up on one record, and deliver those behind it.
            config.set("message.timeout.ms", "0");
            set_default(&mut config, "enable.gapless.guarantee", "true");
        }
        config
    }

    pub(in crate::kafka) fn transaction_timeout(&self) -> Duration {
        millis(&self.producer.config, "transaction.timeout.ms").unwrap_or(Duration::from_secs(20))
    }

    /// How long a record may go unacknowledged. Under `at_least_once`, inlay enforces this itself.
    pub(in crate::kafka) fn message_timeout(&self) -> Option<Duration> {
        millis(&self.producer.config, "message.timeout.ms")
    }

    pub(in crate::kafka) fn commit_interval(&self) -> Duration {
        millis(&self.consumer.config, "auto.commit.interval.ms")
            .unwrap_or(Duration::from_millis(500))
    }

    /// The least time that the group waits for a silent member.
    pub(in crate::kafka) fn session_timeout(&self) -> Duration {
        let consumer = &self.consumer.config;
        if !is_classic(consumer) {
            return ASSUMED_SESSION;
        }
        millis(consumer, "session.timeout.ms").unwrap_or(Duration::from_secs(45))
    }

    /// Whether the consumer takes its old place in the group, and with it its old partitions, without a rebalance.
    pub(in crate::kafka) fn joins_without_rebalance(&self) -> bool {
        is_classic(&self.consumer.config) && self.consumer.config.get("group.instance.id").is_some()
    }

    pub(in crate::kafka) fn largest_fetch(&self) -> usize {
        self.consumer.number("fetch.max.bytes").unwrap_or(FETCH_SIZE)
    }
}

impl ClientSettings {
    fn new(
        kafka: &Kafka,
        defaults: &[(&str, &str)],
        both: &BTreeMap<&str, &str>,
        (own_key, own): (&'static str, &Properties),
        problems: &mut Problems,
    ) -> Option<Self> {
        let own = accepted(own_key, own, problems);
        let is_security = |name: &&str| {
            ["sasl.", "ssl.", "security."].iter().any(|prefix| name.starts_with(prefix))
        };
        let security_key = if own.keys().any(is_security) { own_key } else { "kafka.properties" };
        let mut properties = BTreeMap::from_iter(defaults.iter().copied());
        properties.extend(both.iter().chain(&own));

        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", kafka.brokers.join(","));
        config.set("client.id", format!("inlay-{}", kafka.instance()));
        config.set("allow.auto.create.topics", "false");
        for (name, value) in properties.iter().filter(|(name, _)| !oidc::is_own_property(name)) {
            config.set(*name, *value);
        }
        let is_debugging = properties.contains_key("debug");
        config.set_log_level(if is_debugging {
            RDKafkaLogLevel::Debug
        } else {
            RDKafkaLogLevel::Info
        });
        // A property that was refused is left out, and its lack is no news.
        if !problems.is_sound("kafka") {
            return None;
        }
        let oidc = problems.note(security_key, Oidc::new(security_key, &properties))?.map(Arc::new);
        Some(Self { config, oidc, security_key })
    }

    pub fn number(&self, property: &str) -> Option<usize> {
        self.config.get(property)?.parse().ok()
    }

    pub fn token_feed(&self) -> TokenFeed {
        TokenFeed::new(self.oidc.clone())
    }

    /// For a client that only asks: it must not join the group, nor take a producer's id.
    pub fn anonymous(&self) -> ClientConfig {
        let mut config = self.config.clone();
        for name in
            ["group.id", "group.instance.id", "enable.idempotence", "enable.gapless.guarantee"]
        {
            config.remove(name);
        }
        config
    }
}

fn complete_consumer(consumer: &mut ClientConfig, kafka: &Kafka) {
    consumer.set("group.id", &kafka.group);
    if is_classic(consumer) {
        set_default(consumer, "partition.assignment.strategy", "cooperative-sticky");
        // Members hear of a rebalance through heartbeats, and a moving partition waits for them.
        set_default(consumer, "heartbeat.interval.ms", "500");
    }
    set_default(consumer, "fetch.max.bytes", &FETCH_SIZE.to_string());
    // librdkafka wants a fetch to be no smaller than this, which limits nothing that a consumer reads.
    let fetch_size = consumer.get("fetch.max.bytes").and_then(|bytes| bytes.parse().ok());
    consumer.set("message.max.bytes", fetch_size.unwrap_or(FETCH_SIZE).min(FETCH_SIZE).to_string());
}

/// Workers that were not asked for transactions may share a host's name, and must not fence each other.
fn transactional_id(kafka: &Kafka) -> String {
    let id = format!("{}-{}", kafka.group, kafka.instance());
    let is_named = kafka.delivery.is_some() || kafka.instance.is_some();
    if is_named { id } else { format!("{id}-{:016x}", RandomState::new().hash_one(&id)) }
}

fn is_classic(consumer: &ClientConfig) -> bool {
    !consumer
        .get("group.protocol")
        .is_some_and(|protocol| protocol.eq_ignore_ascii_case("consumer"))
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
    if oidc::is_own_property(name) {
        return Ok(());
    }
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(_, reason, ..)) => {
            let reason = if Properties::is_secret(name) { without(value, &reason) } else { reason };
            Err(format!("{}; see librdkafka's CONFIGURATION.md", reason.trim_end_matches('.')))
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
