//! The names of the topics that a worker reads and writes: patterns, `{input}`, and no loops.

use std::borrow::Cow;

use regex::Regex;

use super::{Kafka, Problems, RouteEntry};
use crate::suggest::regex_mistake;

const INPUT: &str = "{input}";
const MAX_NAME_LENGTH: usize = 249;

#[derive(Clone)]
pub struct TopicNames {
    /// The inputs that are named, as opposed to matched.
    pub inputs: Vec<String>,
    patterns: Vec<Regex>,
    pub output: Destination,
    pub unmatched: Option<Destination>,
    pub dead_letter: Option<Destination>,
    pub routes: Vec<Destination>,
    /// On another cluster, a topic with an input's name is another topic.
    has_output_cluster: bool,
}

/// A topic to write to, in whose name `{input}` stands for a record's input topic.
#[derive(Clone)]
pub struct Destination {
    /// Where it stands in the configuration.
    pub key: String,
    pub written: String,
    /// Given if it has `{input}`: matches each name that it can come to.
    template: Option<Regex>,
}

/// The position of an entry of `output.routes`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RouteId(pub usize);

pub fn is_topic_name(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl TopicNames {
    pub fn new(kafka: &Kafka, routes: &[RouteEntry], problems: &mut Problems) -> Self {
        let (mut inputs, mut patterns) = (Vec::new(), Vec::new());
        for entry in kafka.input.iter() {
            // A pattern may have commas of its own, so it runs to the end of its entry.
            let (names, pattern) = entry.split_at(entry.find('^').unwrap_or(entry.len()));
            inputs.extend(
                names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from),
            );
            if !pattern.is_empty() {
                patterns.extend(problems.note("kafka.input", compile_pattern(pattern.trim())));
            }
        }
        inputs.sort_unstable();
        inputs.dedup();
        let optional = |key: &str, topic: &Option<String>| {
            topic.as_ref().map(|topic| Destination::new(key, topic))
        };
        let route = |(position, route): (usize, &RouteEntry)| {
            Destination::new(&format!("output.routes[{position}].topic"), &route.topic)
        };
        let names = Self {
            inputs,
            patterns,
            output: Destination::new("kafka.output", &kafka.output),
            unmatched: optional("kafka.unmatched", &kafka.unmatched),
            dead_letter: optional("kafka.dead_letter", &kafka.dead_letter),
            routes: routes.iter().enumerate().map(route).collect(),
            has_output_cluster: kafka.output_cluster.is_some(),
        };
        names.validate(problems);
        names
    }

    fn validate(&self, problems: &mut Problems) {
        const SPELLING: &str = "is not a topic name; use letters, digits, `.`, `_` and `-`";
        for input in self.inputs.iter().filter(|input| !is_topic_name(input)) {
            let hint = if input.contains('*') { ", or start a pattern with `^`" } else { "" };
            problems.add("kafka.input", format!("{input:?} {SPELLING}{hint}"));
        }
        for destination in self.destinations() {
            let Destination { key, written, .. } = destination;
            if !is_topic_name(&destination.for_input("a")) {
                let hint =
                    if written.contains('{') { ", and `{input}` for the input topic" } else { "" };
                problems.add(key, format!("{written:?} {SPELLING}{hint}"));
            }
            if self.has_output_cluster {
                continue;
            }
            let mut topics = self.inputs.iter().map(|input| destination.for_input(input));
            if destination.is_named_as_input() {
                problems.add(key, "is the input itself, so records would loop; add to it, as in `{input}.enriched`");
            } else if let Some(topic) = topics.find(|topic| self.would_loop(topic)) {
                let message = format!(
                    "`{topic}` is also in kafka.input, so records would loop; use another topic"
                );
                problems.add(key, message);
            }
        }
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        [&self.output]
            .into_iter()
            .chain(&self.unmatched)
            .chain(&self.dead_letter)
            .chain(&self.routes)
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Whether the worker reads a topic of this name, if the input's cluster has one.
    pub fn is_input(&self, topic: &str) -> bool {
        self.inputs.iter().any(|input| input == topic) || self.pattern_takes(topic)
    }

    /// Whether the worker names as an input this topic, which it writes.
    pub fn would_loop(&self, topic: &str) -> bool {
        !self.has_output_cluster && self.inputs.iter().any(|input| input == topic)
    }

    pub fn may_write(&self, topic: &str) -> bool {
        self.destinations().any(|destination| destination.may_be(topic))
    }

    /// The inputs that are named, and those of the `existing` topics that a pattern takes, sorted.
    pub fn inputs_among<'a>(&self, existing: impl Iterator<Item = &'a str>) -> Vec<String> {
        let mut inputs = self.inputs.clone();
        inputs.extend(existing.filter(|topic| self.pattern_takes(topic)).map(String::from));
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    /// Kafka's own topics start with two underscores.
    fn pattern_takes(&self, topic: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.is_match(topic))
            && !topic.starts_with("__")
            && (self.has_output_cluster || !self.may_write(topic))
    }
}

impl Destination {
    fn new(key: &str, written: &str) -> Self {
        let pattern = format!("^{}$", regex::escape(written).replace(&regex::escape(INPUT), ".+"));
        let template = Regex::new(&pattern).ok().filter(|_| written.contains(INPUT));
        Self { key: key.to_owned(), written: written.to_owned(), template }
    }

    pub fn depends_on_input(&self) -> bool {
        self.template.is_some()
    }

    /// Whether it is `{input}` and nothing else.
    pub fn is_named_as_input(&self) -> bool {
        self.written == INPUT
    }

    pub fn for_input(&self, input: &str) -> Cow<'_, str> {
        if self.depends_on_input() {
            self.written.replace(INPUT, input).into()
        } else {
            (&self.written).into()
        }
    }

    pub fn may_be(&self, topic: &str) -> bool {
        self.template.as_ref().map_or(self.written == topic, |template| template.is_match(topic))
    }
}

fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| {
        format!("`{pattern}` is not a regular expression: {}", regex_mistake(&error))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn names(input: Value, output: &str) -> (TopicNames, Problems) {
        let kafka = json!({"brokers": "b", "group": "g", "input": input, "output": output, "dead_letter": "orders.dead"});
        let routes = [serde_json::from_value(json!({"topic": "alerts-{input}"})).unwrap()];
        let mut problems = Problems::default();
        (TopicNames::new(&serde_json::from_value(kafka).unwrap(), &routes, &mut problems), problems)
    }

    #[test]
    fn a_pattern_never_takes_what_the_worker_may_write() {
        let (names, problems) = names(json!("named, ^.{1,30}$"), "{input}.enriched");
        assert_eq!(problems.errors, []);
        let existing = [
            "orders.eu",
            "orders.eu.enriched",
            "gone.enriched",
            "orders.dead",
            "alerts-a",
            "__consumer_offsets",
        ];
        assert_eq!(names.inputs_among(existing.into_iter()), ["named", "orders.eu"]);
    }

    #[test]
    fn on_another_cluster_a_written_topic_may_have_any_name() {
        let kafka = json!({"brokers": "b", "group": "g", "input": "a, ^orders", "output": "{input}", "dead_letter": "orders.dead", "output_cluster": {"brokers": "c"}});
        let mut problems = Problems::default();
        let names = TopicNames::new(&serde_json::from_value(kafka).unwrap(), &[], &mut problems);
        assert_eq!(problems.errors, []);
        let existing = ["orders.eu", "orders.dead", "other"];
        assert_eq!(names.inputs_among(existing.into_iter()), ["a", "orders.dead", "orders.eu"]);
    }

    #[test]
    fn a_loop_or_a_bad_name_is_an_error_at_its_key() {
        for (input, output, key, text) in [
            (json!(["a", "a.out"]), "{input}.out", "kafka.output", "would loop"),
            (json!(["a", "alerts-a"]), "out", "output.routes[0].topic", "would loop"),
            (json!("^a"), "{input}", "kafka.output", "would loop"),
            (json!("a"), "{topic}.out", "kafka.output", "`{input}` for the input topic"),
            (json!("orders.*"), "out", "kafka.input", "start a pattern with `^`"),
            (json!("^orders.("), "out", "kafka.input", "unclosed group"),
        ] {
            let errors = names(input, output).1.errors;
            assert!(
                errors.len() == 1 && errors[0].key == key && errors[0].message.contains(text),
                "{errors:?}"
            );
        }
    }
}
