//! Writes the sections of the proposed configuration that name servers and topics, and spells YAML.

use std::fmt::Write;

use yaml_rust2::Yaml;

use super::joins::Join;
use crate::record::json;

#[derive(Clone, Copy)]
pub struct Servers<'a> {
    /// These two are `None` where a file of `--config` has them.
    pub brokers: Option<&'a str>,
    pub url: Option<&'a str>,
    /// Whether such a file names the dead-letter topic.
    pub shares_dead_letter: bool,
    pub registry: Option<&'a str>,
    pub framing: Option<&'a str>,
    /// It stands in for a registry.
    pub schema: Option<SchemaPlan<'a>>,
}

#[derive(Clone, Copy)]
pub struct SchemaPlan<'a> {
    pub file: &'a str,
    pub message: Option<&'a str>,
    pub include: &'a [String],
}

/// An input, and whether the topics that are proposed for it exist.
#[derive(Clone, Copy)]
pub struct TopicPlan<'a> {
    pub input: &'a str,
    pub has_output: bool,
    pub has_dead_letter: bool,
}

impl TopicPlan<'_> {
    pub const OUTPUT_SUFFIX: &'static str = ".enriched";
    pub const DEAD_LETTER_SUFFIX: &'static str = ".dead";
}

impl Servers<'_> {
    pub fn print(self, topics: Option<TopicPlan<'_>>) -> String {
        let mut text = String::new();
        if let Some(TopicPlan { input, has_output, has_dead_letter }) = topics {
            let topic = |suffix: &str| scalar(&format!("{input}{suffix}"));
            let group = scalar(&format!("inlay-{input}"));
            text += "kafka:\n";
            text.extend(self.brokers.map(|brokers| format!("  brokers: {}\n", scalar(brokers))));
            let _ = writeln!(text, "  group: {group}");
            let _ = writeln!(text, "  input: {}", scalar(input));
            let to_create = if has_output { "" } else { "  # create this topic, or name another" };
            let _ = writeln!(text, "  output: {}{to_create}", topic(TopicPlan::OUTPUT_SUFFIX));
            let dead_letter = format!("dead_letter: {}", topic(TopicPlan::DEAD_LETTER_SUFFIX));
            let _ = match has_dead_letter {
                _ if self.shares_dead_letter => writeln!(text),
                true => writeln!(text, "  {dead_letter}  # rejected records, with the reason\n"),
                false => writeln!(
                    text,
                    "  # {dead_letter}  # create it, or a rejected record stops the worker\n"
                ),
            };
        }
        if let Some(registry) = self.registry {
            let _ = writeln!(text, "schema_registry:\n  url: {}", scalar(registry));
            text.extend(self.framing.map(|framing| format!("  framing: {framing}\n")));
            text.push('\n');
        }
        if let Some(SchemaPlan { file, message, include }) = self.schema {
            let _ = writeln!(text, "schema:\n  file: {}", scalar(file));
            text.extend(message.map(|message| format!("  message: {}\n", scalar(message))));
            if !include.is_empty() {
                text += "  include:\n";
                text.extend(include.iter().map(|path| format!("    - {}\n", scalar(path))));
            }
            text.push('\n');
        }
        text.extend(self.url.map(|url| format!("elasticsearch:\n  url: {}\n\n", scalar(url))));
        text
    }
}

/// On one line, and with whole paths.
pub fn spell_join(join: &Join) -> String {
    let pairs = join.pairs.iter().map(|pair| scalar(&format!("{} => {}", pair.path, pair.field)));
    Vec::from_iter(pairs).join(" and ")
}

/// In quotes unless YAML surely reads it as this text.
pub fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:,*[] =>".contains(c))
        && !text.contains(": ")
        && !text.starts_with(['*', '[', ']', '-', ',', '>', ' '])
        && !text.ends_with([':', ' '])
        && matches!(Yaml::from_str(text), Yaml::String(_));
    if is_plain { text.to_owned() } else { json::quote(text) }
}
