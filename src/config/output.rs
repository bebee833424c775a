//! The `output` section, as written. `rules` compiles it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::scalars::{ExpressionText, define_schema};
use super::{Count, Flag, Mode, OneOrMany, ShortOrLong};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// Entries `EXPRESSION => PATH`, or the long form, applied in order.
    #[serde(default)]
    pub set: OneOrMany<ShortOrLong<SetEntry>>,
    /// Record paths of what to remove, last of all. A dead letter keeps it.
    #[serde(default)]
    pub remove: OneOrMany<String>,
    /// An expression whose text becomes the Kafka key. If it gives nothing, the key stays.
    pub key: Option<String>,
    /// Header names, each with an expression. It replaces headers of that name, unless it gives nothing.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, ExpressionText>>")]
    pub headers: BTreeMap<String, ExpressionText>,
    /// `input` keeps a record's timestamp, and `now` gives it the time at which it is written. `auto` keeps it unless the topic's retention would soon delete the record.
    #[serde(default)]
    pub timestamp: Timestamp,
    /// `same` keeps each record's format, `json` writes plain JSON, and `{subject, version}` writes that registered schema. Without `version` it is the latest at start.
    #[serde(default)]
    #[schemars(extend("default" = "same"))]
    pub format: OutputFormat,
    /// Other topics for some records, tried in order.
    #[serde(default)]
    pub routes: OneOrMany<RouteEntry>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetEntry {
    /// A record path to elements. The entry then applies to each of them, and `./` is the element.
    pub each: Option<String>,
    /// A record path, a function or a literal.
    pub from: ExpressionText,
    /// The record path to write to.
    pub to: String,
    /// Predicates that must all hold; otherwise nothing is written.
    #[serde(default)]
    pub when: OneOrMany<String>,
    /// `merge` joins objects at every depth, and `append` adds to an array.
    #[serde(default)]
    pub mode: Mode,
    /// `false` keeps an existing value that is not null.
    #[schemars(extend("default" = true))]
    pub overwrite: Option<Flag>,
    /// The type of a new field, or of the value in a JSON record: `string`, `long`, `double`, `boolean`, `timestamp`, `decimal(P,S)`, `json` or `array<…>`.
    pub r#type: Option<String>,
    /// The number of a new Protobuf field. Without it, one follows from the name.
    pub number: Option<Count>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteEntry {
    /// Predicates that must all hold. With none, the route takes every record.
    #[serde(default)]
    pub when: OneOrMany<String>,
    /// Takes the record in place of `kafka.output` or `kafka.unmatched`. It may hold `{input}`.
    pub topic: String,
    /// The topic gets a copy, and the record goes on to the next route.
    #[serde(default)]
    pub also: Flag,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Timestamp {
    #[default]
    Auto,
    Input,
    Now,
}

#[derive(Clone, Default)]
pub enum OutputFormat {
    #[default]
    Same,
    Json,
    /// `None` is the latest version.
    Registered {
        subject: String,
        version: Option<usize>,
    },
}

impl<'de> Deserialize<'de> for OutputFormat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = || {
            D::Error::custom(
                "is not `same`, `json` or a registered schema such as `{subject: orders-value, version: 3}`",
            )
        };
        let mut keys = match Value::deserialize(deserializer)? {
            Value::String(text) if text == "same" => return Ok(Self::Same),
            Value::String(text) if text == "json" => return Ok(Self::Json),
            Value::Object(keys) => keys,
            _ => return Err(expected()),
        };
        let version = keys.remove("version").filter(|version| version != "latest");
        match (keys.remove("subject"), version.map(Count::deserialize).transpose()) {
            (Some(Value::String(subject)), Ok(version)) if keys.is_empty() => {
                Ok(Self::Registered { subject, version: version.map(|count| count.0) })
            }
            _ => Err(expected()),
        }
    }
}

define_schema!(OutputFormat, "OutputFormat", {"anyOf": [
    {"enum": ["same", "json"]},
    {
        "type": "object",
        "properties": {"subject": {"type": "string"}, "version": {"type": ["integer", "string"]}},
        "required": ["subject"],
        "additionalProperties": false,
    },
]});
