//! librdkafka's properties: ours, the user's, and those that the promises depend on.

use std::collections::BTreeMap;
use std::env;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use secrecy::ExposeSecret;
use tokio::runtime::Handle;
use url::Url;

use super::defaults::{CLASSIC_DEFAULTS, CONSUMER_DEFAULTS, FETCH_SIZE, PRODUCER_DEFAULTS};
use super::kerberos::Kerberos;
use super::msk::{self, Msk};
use super::oidc::{self, Oidc};
use super::tokens::{TokenFeed, TokenKeeper};
use crate::config::{Kafka, KafkaCluster, Problem, Problems, Properties};
use crate::failure::Failure;
use crate::kafka::event_hubs;
use crate::kafka::seam::unreachable;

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
    ("bootstrap.servers", &[], "set kafka.brokers or kafka.output_cluster.brokers instead"),
    ("group.id", &[], "set kafka.group instead"),
    ("transactional.id", &[], "set kafka.delivery and kafka.instance instead"),
    ("acks", &["all", "-1"], "a record could be lost after its offset was committed"),
    ("enable.idempotence", &["true"], "retries could duplicate and reorder records"),
    (
        "retries",
        &["2147483647"],
        "a record that ran out of retries would be overtaken by later records",
    ),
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
        "records could be skipped; to start elsewhere, set kafka.start or the group's offsets",
    ),
    ("isolation.level", &["read_committed"], "aborted records would be passed on"),
    ("enable.partition.eof", &[], "inlay finds the end of a partition by itself"),
    ("allow.auto.create.topics", &["false"], "a misspelt topic would be created"),
];

/// How the properties begin that say who a client is, or whom it trusts.
const SECURITY_PREFIXES: [&str; 6] =
    ["sasl.", "ssl.", "security.", "https.", "enable.sasl.", "enable.ssl."];

/// The properties of each kind of client.
pub struct Clients {
    pub consumer: ClientProperties,
    pub producer: ClientProperties,
    /// For the tools, which read what the worker has written.
    pub output_reader: ClientProperties,
}

/// What a client is for, which decides its properties beside those of its cluster.
#[derive(Clone, Copy)]
struct Role<'c> {
    defaults: &'static [(&'static str, &'static str)],
    /// The setting that holds `properties`.
    key: &'static str,
    properties: &'c Properties,
}

/// Has no `Debug`: it holds secrets.
#[derive(Clone)]
pub struct ClientProperties {
    pub(super) config: ClientConfig,
    pub(super) tokens: Option<Arc<TokenKeeper>>,
    pub(super) kerberos: Option<Kerberos>,
    /// Where its cluster stands in the configuration.
    section: &'static str,
    /// Where to look when the client is refused: among its own properties, if any are about security.
    security_key: String,
    /// The key of its cluster's `aws`, if that is set.
    aws_key: Option<String>,
}

impl Clients {
    pub fn new(kafka: &Kafka, problems: &mut Problems) -> Option<Self> {
        let consuming = Role {
            defaults: &CONSUMER_DEFAULTS,
            key: "kafka.consumer",
            properties: &kafka.consumer,
        };
        let producing = Role {
            defaults: &PRODUCER_DEFAULTS,
            key: "kafka.producer",
            properties: &kafka.producer,
        };
        let (input, output) = (kafka.cluster_to_read(), kafka.cluster_to_write());
        let consumer = ClientProperties::new(kafka, input, consuming, problems);
        let mut output_reader = consumer.clone();
        if kafka.output_cluster.is_some() {
            refuse_security_of_producer(kafka, problems);
            let reading = Role { properties: &Properties::default(), ..consuming };
            output_reader = ClientProperties::new(kafka, output, reading, problems);
        }
        let producer = ClientProperties::new(kafka, output, producing, problems)?;
        let consumer = consumer?.completed_as_consumer(&kafka.group);
        let output_reader = output_reader?.completed_as_consumer(&kafka.group);
        if let (Some(one), Some(other)) = (&consumer.kerberos, &producer.kerberos) {
            problems.note(&producer.security_key, one.check_shares_cache_with(other))?;
        }
        Some(Self { consumer, producer, output_reader })
    }
}

/// They may have been written for the input's cluster, before there was another.
fn refuse_security_of_producer(kafka: &Kafka, problems: &mut Problems) {
    for name in kafka.producer.0.keys().filter(|name| is_about_security(canonical(name))) {
        let message = "is not sent to another Kafka cluster; if it is meant for the output's brokers, move it to kafka.output_cluster.properties, and otherwise remove it";
        problems.add(format!("kafka.producer.{name}"), message);
    }
}

fn is_about_security(name: &str) -> bool {
    SECURITY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// An OpenSSL that is built into inlay does not know where the system keeps its certificates, unless
/// one of its variables says so. `probe` has librdkafka try the usual places.
fn must_probe_for_authorities(is_built_in: bool, is_set: impl Fn(&'static str) -> bool) -> bool {
    is_built_in && !["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().any(is_set)
}

impl ClientProperties {
    fn new(
        kafka: &Kafka,
        cluster: KafkaCluster<'_>,
        role: Role<'_>,
        problems: &mut Problems,
    ) -> Option<Self> {
        let common_key = cluster.key("properties");
        let common = accepted(&common_key, cluster.properties, problems);
        let own = accepted(role.key, role.properties, problems);
        let aws_key = cluster.aws.map(|_| cluster.key("aws"));
        let mut properties = BTreeMap::from_iter(role.defaults.iter().copied());
        properties.extend(event_hubs::defaults(cluster.brokers, &common).iter().copied());
        if let Some(aws_key) = &aws_key {
            msk::refuse_conflicts(aws_key, &common_key, &common, problems);
            msk::refuse_conflicts(aws_key, role.key, &own, problems);
            properties.extend(msk::IMPLIED);
        }
        properties.extend(common.iter().chain(&own));
        let has_own_security = own.keys().any(|name| is_about_security(name));
        let security_key = if has_own_security { role.key.to_owned() } else { common_key };

        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.brokers.join(","));
        config.set("client.id", format!("inlay-{}", kafka.instance()));
        config.set("allow.auto.create.topics", "false");
        for (name, value) in properties.iter().filter(|(name, _)| !oidc::is_own_property(name)) {
            config.set(*name, *value);
        }
        let is_set = |variable| env::var_os(variable).is_some();
        if must_probe_for_authorities(cfg!(feature = "vendored-openssl"), is_set) {
            set_default(&mut config, "ssl.ca.location", "probe");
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
        let oidc = problems.note(&security_key, Oidc::new(&security_key, &properties))?;
        let msk = cluster.aws.map(|aws| Msk::new(cluster.key("aws"), aws));
        let tokens = oidc.map(TokenKeeper::new).or(msk.map(TokenKeeper::new));
        let kerberos = Kerberos::take_over(&security_key, &mut config);
        Some(Self { config, tokens, kerberos, section: cluster.section, security_key, aws_key })
    }

    fn completed_as_consumer(mut self, group: &str) -> Self {
        self.config.set("group.id", group);
        if self.is_classic() {
            for (name, value) in CLASSIC_DEFAULTS {
                set_default(&mut self.config, name, value);
            }
        }
        set_default(&mut self.config, "fetch.max.bytes", &FETCH_SIZE.to_string());
        // librdkafka wants a fetch to be no smaller than this, which limits nothing that a consumer reads.
        self.config.set("message.max.bytes", self.largest_fetch().min(FETCH_SIZE).to_string());
        self
    }

    pub fn get(&self, property: &str) -> Option<&str> {
        self.config.get(property)
    }

    pub fn number(&self, property: &str) -> Option<usize> {
        self.get(property)?.parse().ok()
    }

    /// Zero means never.
    pub fn duration(&self, property: &str) -> Option<Duration> {
        let millis = self.number(property).filter(|millis| *millis > 0)?;
        Some(Duration::from_millis(millis as u64))
    }

    pub fn is_classic(&self) -> bool {
        !self.get("group.protocol").is_some_and(|name| name.eq_ignore_ascii_case("consumer"))
    }

    pub fn transaction_timeout(&self) -> Duration {
        self.duration("transaction.timeout.ms").unwrap_or(Duration::from_secs(20))
    }

    pub(super) fn brokers(&self) -> &str {
        self.get("bootstrap.servers").unwrap_or_default()
    }

    pub(super) fn largest_fetch(&self) -> usize {
        self.number("fetch.max.bytes").unwrap_or(FETCH_SIZE)
    }

    /// Blocks until there is a token or a ticket, if one is needed, and from then on keeps it fresh.
    pub(super) fn start_credentials(&self, runtime: &Handle) -> Result<(), Failure> {
        if let Some(tokens) = &self.tokens {
            tokens.start(runtime)?;
        }
        self.kerberos.as_ref().map_or(Ok(()), Kerberos::start)
    }

    pub(super) fn token_feed(&self) -> TokenFeed {
        TokenFeed::new(self.tokens.clone())
    }

    /// The setting to look at when a broker refuses the client with this code.
    pub(super) fn key_to_fix(&self, code: RDKafkaErrorCode) -> &str {
        match &self.aws_key {
            Some(aws_key) if code == RDKafkaErrorCode::Authentication => aws_key,
            _ => &self.security_key,
        }
    }

    /// For a consumer that reads the input or the group's offsets, and never joins the group.
    pub(super) fn observing(&self) -> ClientConfig {
        let mut config = self.config.clone();
        config.remove("group.instance.id").set("enable.auto.commit", "false");
        config
    }

    /// For an observer that reads partitions up to their ends.
    pub(super) fn reading(&self) -> ClientConfig {
        let mut config = self.observing();
        // The end of a partition is noticed only by a fetch that finds nothing.
        config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "20");
        config
    }

    /// For a client that only asks: it must not join the group, nor take a producer's id.
    pub(super) fn anonymous(&self) -> ClientConfig {
        let mut config = self.config.clone();
        for name in
            ["group.id", "group.instance.id", "enable.idempotence", "enable.gapless.guarantee"]
        {
            config.remove(name);
        }
        config
    }

    pub(super) fn unreachable(&self, reason: impl Display) -> Failure {
        unreachable(self.section, self.brokers(), reason)
    }

    /// Each property was accepted alone, so this is about how they go together, or a file that one names.
    pub(super) fn refused(&self, error: KafkaError) -> Problems {
        let reason = match error {
            KafkaError::ClientCreation(reason) => reason,
            // Its own message would show the value.
            KafkaError::ClientConfig(_, _, name, _) => {
                format!("`{name}` has a value that is not allowed")
            }
            other => other.to_string(),
        };
        let key = format!("{}.properties", self.section);
        Problem::new(key, format!("librdkafka refuses these settings: {reason}")).into()
    }
}

pub fn set_default(client: &mut ClientConfig, name: &str, value: &str) {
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
    fn only_a_built_in_openssl_that_is_told_nothing_probes_for_authorities() {
        assert!(must_probe_for_authorities(true, |_| false));
        assert!(!must_probe_for_authorities(false, |_| false));
        assert!(!must_probe_for_authorities(true, |variable| variable == "SSL_CERT_FILE"));
        assert!(!must_probe_for_authorities(true, |variable| variable == "SSL_CERT_DIR"));
    }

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
