//! The `output` section, as written. `rules` compiles it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scalars::ExpressionText;
use super::{Entry, Flag, Mode, OneOrMany};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// Entries `EXPRESSION => PATH`, or the long form, applied in order.
    #[serde(default)]
    pub set: OneOrMany<Entry<SetEntry>>,
    /// Record paths of what to remove, last of all. A dead letter keeps it.
    #[serde(default)]
    pub remove: OneOrMany<String>,
    /// An expression whose text becomes the Kafka key. If it gives nothing, the key stays.
    pub key: Option<String>,
    /// Header names, each with an expression. It replaces headers of that name, unless it gives nothing.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, ExpressionText>>")]
    pub headers: BTreeMap<String, ExpressionText>,
    /// Whether a record keeps its timestamp, or gets the time at which it is written.
    #[serde(default)]
    pub timestamp: Timestamp,
    /// Other topics for some records, tried in order.
    #[serde(default)]
    pub routes: OneOrMany<RouteEntry>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetEntry {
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
    Input,
    Now,
}
