//! Writes the proposed configuration, with its comments.

use std::fmt::Write;

use indexmap::IndexSet;
use yaml_rust2::Yaml;

use super::Pair;
use crate::codec::is_connect_envelope;
use crate::record::json::{self, Json, Shape};
use crate::record::path::{spell_member, visit_values};

const MOST_COPIES: usize = 10;
const OTHER_PAIRS_SHOWN: usize = 3;

#[derive(Clone, Copy)]
pub struct Servers<'a> {
    pub brokers: &'a str,
    pub url: &'a str,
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
            let brokers = scalar(self.brokers);
            let group = scalar(&format!("inlay-{input}"));
            let _ = writeln!(text, "kafka:\n  brokers: {brokers}\n  group: {group}");
            let _ = writeln!(text, "  input: {}", scalar(input));
            let to_create = if has_output { "" } else { "  # create this topic, or name another" };
            let _ = writeln!(text, "  output: {}{to_create}", topic(TopicPlan::OUTPUT_SUFFIX));
            let dead_letter = format!("dead_letter: {}", topic(TopicPlan::DEAD_LETTER_SUFFIX));
            let _ = match has_dead_letter {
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
        text + &format!("elasticsearch:\n  url: {}\n\n", scalar(self.url))
    }
}

/// `pairs` are those that hit, the best first.
pub fn print_lookup(
    index: &str,
    pairs: &[Pair],
    records: &[Json<'_>],
    documents: &[String],
) -> String {
    let best = &pairs[0];
    let name = lookup_name(index, records);
    let (each, path) = best.split_path();
    let mut text = format!("lookups:\n  - name: {}\n    index: {}\n", scalar(&name), scalar(index));
    if let Some(each) = each {
        let _ = writeln!(text, "    each: {}  # `.` below is one element", scalar(each));
    }
    let coordinate = |pair: &Pair, path: &str| scalar(&format!("{path} => {}", pair.field));
    let rate = |pair: &Pair| {
        format!("{} of {} values hit ({}%)", pair.hits, pair.values, 100 * pair.hits / pair.values)
    };
    let _ = writeln!(text, "    coordinates:  # record path => document field");
    let _ = writeln!(text, "      - {}  # {}", coordinate(best, &path), rate(best));
    for other in pairs[1..].iter().take(OTHER_PAIRS_SHOWN) {
        let _ = writeln!(text, "      # or {}: {}", coordinate(other, &other.path), rate(other));
    }
    if best.is_ambiguous {
        text += "    hits: first  # some keys have several documents; add a coordinate or a `sort` to choose\n";
    }
    text += "    copy:  # JsonPath into the document => record path\n";
    let mut sources: Vec<_> = members_to_copy(documents, &best.field)
        .into_iter()
        .map(|member| (format!("$.{member}"), member))
        .collect();
    if sources.is_empty() {
        sources.push(("_id".into(), "id".into()));
    }
    // Kafka Connect's JsonConverter refuses a record with a member beside `payload`.
    let root = if records.iter().any(is_connect_envelope) { "/payload" } else { "" };
    for (from, member) in sources {
        let _ = match (each, path.as_str()) {
            // A string has no place for members, so what is found goes to lists in the record.
            (Some(_), ".") => {
                writeln!(text, "      - {{from: {from}, to: {root}/{name}/{member}, mode: append}}")
            }
            (Some(_), _) => writeln!(text, "      - {from} => ./{name}/{member}"),
            (None, _) => writeln!(text, "      - {from} => {root}/{name}/{member}"),
        };
    }
    text
}

/// It is also the member that the copies go to, so no record may have it yet.
fn lookup_name(index: &str, records: &[Json<'_>]) -> String {
    let words: Vec<_> =
        index.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name =
        Some(words.join("_")).filter(|name| is_identifier(name)).unwrap_or_else(|| "found".into());
    let has = |record: &Json<'_>, name: &str| {
        let mut has_it = false;
        visit_values(record, "", &mut |path, _| has_it |= path.ends_with(&spell_member(name)));
        has_it
    };
    while records.iter().any(|record| has(record, &name)) {
        name += "_found";
    }
    name
}

fn members_to_copy(documents: &[String], key_field: &str) -> Vec<String> {
    let mut names = IndexSet::new();
    for document in documents {
        let document = Json::trusted(document);
        let with_value =
            document.children().iter().filter(|member| member.value.shape() != Shape::Null);
        names.extend(with_value.map(|member| member.plain_name().into_owned()));
    }
    names
        .into_iter()
        .filter(|name| is_identifier(name) && name != key_field)
        .take(MOST_COPIES)
        .collect()
}

/// Such a name needs no quotes in a path, and suits every format.
fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// In quotes unless YAML surely reads it as this text.
fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:,*[] =>".contains(c))
        && !text.contains(": ")
        && !text.starts_with(['*', '[', ']', '-', ',', '>', ' '])
        && !text.ends_with([':', ' '])
        && matches!(Yaml::from_str(text), Yaml::String(_));
    if is_plain { text.to_owned() } else { json::quote(text) }
}
