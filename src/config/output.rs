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
    /// These entries write values, in order. An entry is `EXPRESSION => PATH` or the long form.
    /// See `docs/output.md#set`.
    #[serde(default)]
    pub set: OneOrMany<ShortOrLong<SetEntry>>,
    /// inlay removes these record paths last of all. A dead letter keeps them.
    /// See `docs/output.md#remove`.
    #[serde(default)]
    pub remove: OneOrMany<String>,
    /// This expression gives the Kafka key. If it gives nothing, the record keeps its key.
    /// See `docs/output.md#key-and-headers`.
    pub key: Option<String>,
    /// Each of these Kafka headers is set from its expression.
    /// See `docs/output.md#key-and-headers`.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, ExpressionText>>")]
    pub headers: BTreeMap<String, ExpressionText>,
    /// `input` keeps the record's timestamp, and `now` replaces it. `auto` keeps it unless the
    /// topic's retention would soon delete the record.
    /// See `docs/output.md#timestamp`.
    #[serde(default)]
    pub timestamp: Timestamp,
    /// `same` keeps each record's format, `json` writes plain JSON, and `{subject, version}` writes
    /// a registered schema.
    /// See `docs/output.md#format`.
    #[serde(default)]
    #[schemars(extend("default" = "same"))]
    pub format: OutputFormat,
    /// These routes send some records to other topics. They are tried in order.
    /// See `docs/output.md#routes`.
    #[serde(default)]
    pub routes: OneOrMany<RouteEntry>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetEntry {
    /// The entry applies to each element that this record path selects.
    /// See `docs/output.md#a-value-for-each-element`.
    pub each: Option<String>,
    /// This record path, function or literal gives the value.
    /// See `docs/paths.md#record-paths`.
    pub from: ExpressionText,
    /// The value is written to this record path.
    /// See `docs/output.md#set`.
    pub to: String,
    /// Nothing is written unless all of these predicates hold.
    /// See `docs/paths.md#predicates`.
    #[serde(default)]
    pub when: OneOrMany<String>,
    /// `replace` replaces the target, `merge` joins objects at every depth, and `append` adds to an
    /// array.
    /// See `docs/lookups.md#copying`.
    #[serde(default)]
    pub mode: Mode,
    /// With `false`, an existing value is kept unless it is null.
    /// See `docs/lookups.md#copying`.
    #[schemars(extend("default" = true))]
    pub overwrite: Option<Flag>,
    /// The value gets this type, which is written as in `copy`.
    /// See `docs/formats.md#types`.
    pub r#type: Option<String>,
    /// A new Protobuf field gets this number. By default, the number follows from the field's name.
    /// See `docs/formats.md#the-derived-schema`.
    pub number: Option<Count>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteEntry {
    /// The route takes a record if all of these predicates hold. Without any, it takes every
    /// record.
    /// See `docs/paths.md#predicates`.
    #[serde(default)]
    pub when: OneOrMany<String>,
    /// The record goes to this topic instead of `kafka.output` or `kafka.unmatched`.
    /// See `docs/output.md#routes`.
    pub topic: String,
    /// The record is also sent to this topic, and goes on to the next route.
    /// See `docs/output.md#routes`.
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
        "properties": {
            "subject": {
                "description": "Records are written with a schema of this subject.\nSee `docs/output.md#format`.",
                "type": "string",
            },
            "version": {
                "description": "inlay uses this version. The default is the latest at start-up.\nSee `docs/output.md#format`.",
                "type": ["integer", "string"],
            },
        },
        "required": ["subject"],
        "additionalProperties": false,
    },
]});
