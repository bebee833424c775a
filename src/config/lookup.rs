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
    /// This unique name identifies the lookup in metrics, messages and environment variables.
    /// See `docs/configuration.md#environment-variables`.
    pub name: String,
    /// The lookup searches this index, alias, data stream, pattern or list.
    /// See `docs/lookups.md`.
    pub index: OneOrMany<String>,
    /// A document has to match every entry. An entry is `PATH => FIELD` or the long form.
    /// See `docs/lookups.md#coordinates`.
    #[serde(default)]
    pub coordinates: OneOrMany<ShortOrLong<Coordinate>>,
    /// This query replaces `coordinates`. In it, `{$path: EXPRESSION}` stands for a value from the
    /// record.
    /// See `docs/searching.md`.
    pub query: Option<Map<String, Value>>,
    /// The lookup ignores hits that score less than this.
    /// See `docs/searching.md#scores-and-min_score`.
    pub min_score: Option<Score>,
    /// This expression gives the routing value, so that only one shard is searched.
    /// See `docs/lookups.md#an-index-or-a-shard-for-each-tenant`.
    pub routing: Option<String>,
    /// Each entry copies a value from the hit to the record. An entry is `JSONPATH => PATH` or the
    /// long form.
    /// See `docs/lookups.md#copying`.
    #[serde(default)]
    pub copy: OneOrMany<ShortOrLong<CopyEntry>>,
    /// The lookup runs once for each element that this record path selects.
    /// See `docs/lookups.md#once-per-element-each`.
    pub each: Option<String>,
    /// The lookup is skipped unless all of these predicates hold.
    /// See `docs/paths.md#predicates`.
    #[serde(default)]
    pub when: OneOrMany<String>,
    /// A document also has to pass these fixed query clauses.
    /// See `docs/lookups.md#a-fixed-condition-filter`.
    #[serde(default)]
    pub filter: OneOrMany<Map<String, Value>>,
    /// Hits are ordered by `FIELD:asc`, `FIELD:desc` or `FIELD:narrowest`. By default, the best
    /// score comes first.
    /// See `docs/lookups.md#choosing-among-hits`.
    #[serde(default)]
    pub sort: OneOrMany<String>,
    /// The lookup takes the `first` hit, the `only` hit, `all` hits up to 1,000, or this number of
    /// hits.
    /// See `docs/lookups.md#choosing-among-hits`.
    #[serde(default)]
    pub hits: Hits,
    /// The search cluster runs these aggregations over the matching documents.
    /// See `docs/aggregations.md`.
    pub aggregations: Option<Map<String, Value>>,
    /// The lookup accepts aggregation results that may be estimated, partial or rounded.
    /// See `docs/aggregations.md#exact-or-an-error`.
    #[serde(default)]
    pub allow_approximate: Flag,
    /// This decides what happens to a record on `miss` or `no_key`.
    /// See `docs/lookups.md#outcomes-and-routes`.
    #[serde(default)]
    pub on_miss: OnMiss,
    /// On an error, `dead_letter` rejects the record, and `keep` lets it go on without this
    /// lookup's copies.
    /// See `docs/lookups.md#outcomes-and-routes`.
    #[serde(default)]
    pub on_error: OnError,
    /// The lookup writes `hit`, `miss`, `no_key`, `skipped` or `error` to this record path.
    /// See `docs/lookups.md#outcomes-and-routes`.
    pub outcome: Option<String>,
    /// The worker retries a miss until the record is this old.
    /// See `docs/lookups.md#late-documents-wait_for`.
    pub wait_for: Option<Period>,
    /// The worker keeps recent results in memory.
    /// See `docs/caching.md#cache`.
    pub cache: Option<Cache>,
    /// The worker loads the index into memory, and matches lookup keys there.
    /// See `docs/caching.md#preload`.
    pub preload: Option<Preload>,
    /// The lookup fetches only these fields of each document.
    /// See `docs/lookups.md#large-documents-source_fields`.
    #[serde(default)]
    pub source_fields: OneOrMany<String>,
    /// The job starts even if the index or a field does not exist yet.
    /// See `docs/lookups.md#what-the-mapping-changes`.
    #[serde(default)]
    pub allow_unmapped: Flag,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Coordinate {
    /// This record path or expression gives the value to look up.
    /// See `docs/paths.md#record-paths`.
    pub path: String,
    /// The value is compared with this field of the document.
    /// See `docs/lookups.md#coordinates`.
    pub field: String,
    /// This operator compares the field with the value.
    /// See `docs/lookups.md#coordinates`.
    #[serde(default)]
    pub op: Op,
    /// A document without the field matches too.
    /// See `docs/lookups.md#coordinates`.
    #[serde(default)]
    pub or_missing: Flag,
    /// For a date field, a number counts this unit since 1970. The default is `ms`.
    /// See `docs/lookups.md#dates`.
    pub unit: Option<Unit>,
    /// The letters A to Z match in either case, for `literal`, `any` and `wildcard` on keywords.
    /// See `docs/lookups.md#coordinates`.
    #[serde(default)]
    pub ignore_case: Flag,
    /// With `op: near`, a document matches within this distance.
    /// See `docs/lookups.md#points-and-shapes`.
    pub within: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CopyEntry {
    /// The value comes from this JsonPath into the document, or from `_id`, `_index`, `_score`,
    /// `_distance`, `_count` or `_aggregations`.
    /// See `docs/paths.md#jsonpath`.
    pub from: String,
    /// The value is written to this record path.
    /// See `docs/lookups.md#copying`.
    pub to: String,
    /// This value is written if there is nothing to copy and the target is missing or null.
    /// See `docs/lookups.md#copying`.
    #[serde(default, deserialize_with = "even_if_null", skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// A hit without the value is the error `missing_value`.
    /// See `docs/lookups.md#copying`.
    #[serde(default)]
    pub required: Flag,
    /// With `false`, an existing value is kept unless it is null.
    /// See `docs/lookups.md#copying`.
    #[schemars(extend("default" = true))]
    pub overwrite: Option<Flag>,
    /// `replace` replaces the target, `merge` joins objects at every depth, and `append` adds to an
    /// array.
    /// See `docs/lookups.md#copying`.
    #[serde(default)]
    pub mode: Mode,
    /// The value gets this type: `string`, `long`, `double`, `boolean`, `timestamp`,
    /// `decimal(P,S)`, `json` or `array<…>`.
    /// See `docs/formats.md#types`.
    pub r#type: Option<String>,
    /// A new Protobuf field gets this number. By default, the number follows from the field's name.
    /// See `docs/formats.md#the-derived-schema`.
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
    /// A cached hit is used for this long.
    /// See `docs/caching.md#cache`.
    pub ttl: Period,
    /// A cached miss is used for this long. The default is `ttl`.
    /// See `docs/caching.md#cache`.
    pub miss_ttl: Option<Period>,
    /// The cache may take this much memory.
    /// See `docs/caching.md#sizing`.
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
    /// The worker fetches the index's changes at this interval.
    /// See `docs/caching.md#following`.
    pub follow: Option<Period>,
    /// The worker reloads the whole index this long after the last load ended. The default is `5m`,
    /// or never with `follow`.
    /// See `docs/caching.md#preload`.
    pub refresh: Option<Period>,
    /// Lookups go to the search cluster while the preloaded index is older than this. The default
    /// is three times the sum of `refresh` and the load time. With `follow`, it is the longer of
    /// `30s` and ten times `follow`.
    /// See `docs/caching.md#preload`.
    pub max_age: Option<Period>,
    /// The preloaded index may take this much memory. Without `follow`, a reload needs twice as
    /// much.
    /// See `docs/caching.md#sizing`.
    pub max_size: Size,
    /// If the index exceeds `max_size` at start-up, `fail` refuses to start, and `live` sends
    /// lookups to the search cluster.
    /// See `docs/caching.md#preload`.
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
