//! One entry of `lookups`, as written. `rules` compiles it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::scalars::{Score, define_schema};
use super::{Count, Flag, OneOrMany, Period, ShortOrLong, Size};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// A unique name, used in metrics, in messages, and in variables such as `INLAY__LOOKUPS__NAME__INDEX`.
    pub name: String,
    /// An index, alias, data stream, pattern or comma list.
    pub index: OneOrMany<String>,
    /// Entries `PATH => FIELD`, or the long form. All must match. Required unless there is a `query`.
    #[serde(default)]
    pub coordinates: OneOrMany<ShortOrLong<Coordinate>>,
    /// In place of `coordinates`: a query clause in which `{$path: EXPRESSION}` stands for a value. With `optional: true` beside it, its clause is left out for a record that lacks the value.
    pub query: Option<Map<String, Value>>,
    /// Hits that score less do not count.
    pub min_score: Option<Score>,
    /// An expression that gives the routing value, so that one shard is asked.
    pub routing: Option<String>,
    /// Entries `JSONPATH => PATH`, or the long form. With none, the lookup only routes.
    #[serde(default)]
    pub copy: OneOrMany<ShortOrLong<CopyEntry>>,
    /// A record path. The lookup runs once for each object that it selects, and for each scalar if a coordinate reads `.` itself.
    pub each: Option<String>,
    /// Predicates that must all hold; otherwise the outcome is `skipped`.
    #[serde(default)]
    pub when: OneOrMany<String>,
    /// Fixed query clauses, in Elasticsearch's language, that documents must also pass.
    #[serde(default)]
    pub filter: OneOrMany<Map<String, Value>>,
    /// Entries `FIELD:asc`, `FIELD:desc`, or for a range field `FIELD:narrowest`. Without them the best score is first.
    #[serde(default)]
    pub sort: OneOrMany<String>,
    /// `first`; `only` (a second hit is an error); `all` (up to 1,000); or how many to take.
    #[serde(default)]
    pub hits: Hits,
    /// Named aggregations, in Elasticsearch's language, over the documents that match. A copy reads them as `_aggregations.NAME.value`.
    pub aggregations: Option<Map<String, Value>>,
    /// Take estimates from `aggregations`, such as those of `cardinality`, and results that may be partial or rounded.
    #[serde(default)]
    pub allow_approximate: Flag,
    /// What happens to a record on `miss` or `no_key`.
    #[serde(default)]
    pub on_miss: OnMiss,
    /// What happens to a record on an error. `keep` lets it go on without this lookup's writes.
    #[serde(default)]
    pub on_error: OnError,
    /// A record path at which to write `hit`, `miss`, `no_key`, `skipped` or `error`.
    pub outcome: Option<String>,
    /// Retry a miss until this long after the record's timestamp or its consumption, whichever is earlier.
    pub wait_for: Option<Period>,
    /// Remember answers for a while.
    pub cache: Option<Cache>,
    /// Hold the whole index in memory, and match keys there.
    pub preload: Option<Preload>,
    /// Fetch only these fields. The server then respells decimals.
    #[serde(default)]
    pub source_fields: OneOrMany<String>,
    /// Start although the index or a field does not exist yet.
    #[serde(default)]
    pub allow_unmapped: Flag,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Coordinate {
    /// The record path that gives the value.
    pub path: String,
    /// The document field to compare it with.
    pub field: String,
    /// How the field is compared with the value.
    #[serde(default)]
    pub op: Op,
    /// Also accept documents without the field.
    #[serde(default)]
    pub or_missing: Flag,
    /// What a number for a date field counts; milliseconds if not given.
    pub unit: Option<Unit>,
    /// Take the letters A to Z in either case. For `literal`, `any` and `wildcard` on keywords.
    #[serde(default)]
    pub ignore_case: Flag,
    /// With `op: near`, the greatest distance, such as `50km` or `300m`.
    pub within: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CopyEntry {
    /// A JsonPath into the hit's `_source`, or `_id`, `_index`, `_score`, `_distance`, `_count` or a path below `_aggregations`.
    pub from: String,
    /// The record path to write to. With several `hits`, `/offers[*]/price` makes an object for each.
    pub to: String,
    /// Written when there is no value to copy. It never replaces a value that is not null.
    #[serde(default, deserialize_with = "even_if_null", skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// Make a hit without the value the error `missing_value`.
    #[serde(default)]
    pub required: Flag,
    /// `false` keeps an existing value that is not null.
    #[schemars(extend("default" = true))]
    pub overwrite: Option<Flag>,
    /// `merge` joins objects at every depth, and `append` adds to an array.
    #[serde(default)]
    pub mode: Mode,
    /// The type of a new field, or of the value in a JSON record: `string`, `long`, `double`, `boolean`, `timestamp`, `decimal(P,S)`, `json` or `array<…>`.
    pub r#type: Option<String>,
    /// The number of a new Protobuf field. Without it, one follows from the name.
    pub number: Option<Count>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Replace,
    Merge,
    Append,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cache {
    /// How long a hit is used, from when its request was sent.
    pub ttl: Period,
    /// How long a miss is used; as long as `ttl` if not given.
    pub miss_ttl: Option<Period>,
    /// The most memory for this lookup's keys and answers.
    pub max_size: Size,
}

impl Default for Cache {
    fn default() -> Self {
        Self { ttl: Period::millis(60_000), miss_ttl: None, max_size: Size::mib(32) }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Preload {
    /// How often to ask the index what has changed, and to change the copy with it.
    pub follow: Option<Period>,
    /// The time between the end of one whole load and the start of the next: `5m` if not given, or never with `follow`.
    pub refresh: Option<Period>,
    /// While the copy is older, keys are asked of the server. If not given, it is three times the sum of `refresh` and a load's time. With `follow` it is `30s`, or ten times `follow` if that is longer.
    pub max_age: Option<Period>,
    /// The most memory for one copy. Two exist during a refresh, unless it has `follow`.
    pub max_size: Size,
    /// If the index exceeds `max_size` at start: refuse to start, or ask the server. A copy that is outgrown later always gives way to the server.
    pub on_overflow: OnOverflow,
}

impl Preload {
    pub const REFRESH: Duration = Duration::from_secs(300);
    const MAX_AGE: Duration = Duration::from_secs(30);

    pub fn refresh(self) -> Option<Duration> {
        self.refresh.map(|period| period.0).or(self.follow.is_none().then_some(Self::REFRESH))
    }

    pub fn max_age(self) -> Option<Duration> {
        let when_followed = self.follow.map(|follow| Self::MAX_AGE.max(10 * follow.0));
        self.max_age.map(|period| period.0).or(when_followed)
    }
}

impl Default for Preload {
    fn default() -> Self {
        Self {
            follow: None,
            refresh: None,
            max_age: None,
            max_size: Size::mib(64),
            on_overflow: OnOverflow::Fail,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnOverflow {
    Fail,
    Live,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    #[default]
    Literal,
    Words,
    Text,
    Lt,
    Lte,
    Gt,
    Gte,
    Any,
    Wildcard,
    Intersects,
    Near,
}

impl Op {
    /// As in the file, which for ranges is also the query's spelling.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Days,
    S,
    Ms,
    Us,
    Ns,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnMiss {
    #[default]
    Keep,
    Unmatched,
    Drop,
    DeadLetter,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    #[default]
    DeadLetter,
    Keep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Hits {
    #[default]
    First,
    Only,
    All,
    Top(usize),
}

impl Hits {
    pub const MOST_FOR_ALL: usize = 1000;
    /// The server's default `index.max_result_window`.
    pub const MOST_PER_PAGE: usize = 10_000;

    /// How many hits to ask for: one more than allowed where too many is an error.
    pub fn page_size(self) -> usize {
        match self {
            Self::First => 1,
            Self::Only => 2,
            Self::All => Self::MOST_FOR_ALL + 1,
            Self::Top(count) => count,
        }
    }

    pub fn gives_array(self) -> bool {
        matches!(self, Self::All | Self::Top(_))
    }
}

impl<'de> Deserialize<'de> for Hits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match super::scalars::spelling(deserializer)?.as_str() {
            "first" => Ok(Self::First),
            "only" => Ok(Self::Only),
            "all" => Ok(Self::All),
            other => match other.parse() {
                Ok(count @ 1..=Self::MOST_PER_PAGE) => Ok(Self::Top(count)),
                _ => Err(D::Error::custom(format!(
                    "`{other}` is not `first`, `only`, `all` or a number from 1 to 10000"
                ))),
            },
        }
    }
}

impl Serialize for Hits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Top(count) => count.serialize(serializer),
            named => format!("{named:?}").to_lowercase().serialize(serializer),
        }
    }
}

define_schema!(Hits, "Hits", {"anyOf": [
    {"enum": ["first", "only", "all"]},
    {"type": "integer", "minimum": 1, "maximum": Hits::MOST_PER_PAGE},
]});
