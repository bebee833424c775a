//! Says at start what the job needs and the brokers lack.

use super::seam::{Environment, Feature, Side};
use super::settings::Settings;
use crate::config::{Delivery, Problems};
use crate::failure::Failure;

/// `compaction` says which topic to write is compacted, if any is.
pub fn missing(
    settings: &Settings,
    environment: &dyn Environment,
    inputs: &[String],
    compaction: Option<String>,
) -> Result<Problems, Failure> {
    let mut problems = Problems::default();
    // librdkafka would look for a coordinator for ever, and say nothing.
    if !settings.consumer.is_classic() && !environment.offers(Feature::ConsumerProtocol)? {
        let message = "`consumer` needs Kafka 4.0 or later, and these brokers do not offer it; remove the property";
        problems.add("kafka.consumer.group.protocol", message);
    }
    if settings.delivery(compaction.is_some()) == Delivery::ExactlyOnce
        && settings.config.output_cluster.is_none()
        && !environment.offers(Feature::Transactions)?
    {
        let lack = "needs the transactions of Kafka 2.5 or later, and these brokers do not offer them; set this to `at_least_once`";
        let message = match compaction.filter(|_| settings.config.delivery.is_none()) {
            Some(compaction) => format!(
                "{compaction}, so the default is `exactly_once`, which {lack}, and accept that a worker which wakes from a freeze can overwrite newer values"
            ),
            None => format!("`exactly_once` {lack}"),
        };
        problems.add("kafka.delivery", message);
    }
    let described = environment.describe_topics(Side::Consumer, inputs)?;
    if described.values().flatten().any(|topic| topic.id.is_none()) {
        let message = "these brokers give no topic ids, as Kafka does from 2.8, so an input that is deleted and recreated can go unnoticed; stop the workers before you do that";
        problems.warn("kafka.input", message);
    }
    Ok(problems)
}
