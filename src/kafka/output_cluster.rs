//! Finds out whether `kafka.output_cluster` is the input's own cluster, where that would be a loop.

use super::seam::{Environment, Side};
use super::settings::Settings;
use crate::config::{Destination, Problems, TopicNames};
use crate::failure::Failure;

/// Has an error for each destination whose records the worker would read again.
pub fn loops(
    settings: &Settings,
    environment: &dyn Environment,
    inputs: &[String],
) -> Result<Problems, Failure> {
    let mut problems = Problems::default();
    if settings.config.output_cluster.is_none() {
        return Ok(problems);
    }
    for destination in settings.names.destinations() {
        if let Some(topic) = namesake_of_input(destination, &settings.names, inputs)
            && is_one_cluster(environment, inputs)?
        {
            let message = format!(
                "kafka.output_cluster is the same Kafka cluster as the input's, where kafka.input takes `{topic}` too, so records would loop; correct kafka.output_cluster.brokers, or use another topic"
            );
            problems.add(&destination.key, message);
        }
    }
    Ok(problems)
}

fn namesake_of_input(
    destination: &Destination,
    names: &TopicNames,
    inputs: &[String],
) -> Option<String> {
    let mut topics = inputs.iter().map(|input| destination.for_input(input));
    if let Some(topic) = topics.find(|topic| names.is_input(topic)) {
        return Some(topic.into_owned());
    }
    // A pattern may have no topic yet.
    let written = &destination.written;
    (destination.is_named_as_input() || names.is_input(written)).then(|| written.clone())
}

/// Clusters that were made from one image often share an id, so the inputs are compared too.
fn is_one_cluster(environment: &dyn Environment, inputs: &[String]) -> Result<bool, Failure> {
    if environment.cluster_id(Side::Consumer)? != environment.cluster_id(Side::Producer)? {
        return Ok(false);
    }
    let there = environment.describe_topics(Side::Producer, inputs)?;
    let mut has_difference = false;
    for (name, input) in environment.describe_topics(Side::Consumer, inputs)? {
        match (input, there.get(&name)) {
            (Some(input), Some(Some(other))) if input.id == other.id => return Ok(true),
            (Some(_), Some(_)) => has_difference = true,
            _ => {}
        }
    }
    Ok(!has_difference)
}
