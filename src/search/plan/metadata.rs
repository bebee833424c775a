//! The requests for indices' settings and mappings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use elasticsearch::SearchShardsParts;
use elasticsearch::indices::{IndicesGetMappingParts, IndicesGetSettingsParts};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::mapping::{Definition, Mapping, members, one_or_many};
use crate::http::{Reply, Request, escaped};
use crate::search::connect::{Transport, parse_reply};
use crate::search::failure::{
    SearchFailure, SearchResult, ServerError, lacks_api, unexpected_reply,
};

const UUID: &str = "index.uuid";
/// A restore from a snapshot keeps the UUID, and gives the index a new one of these.
const HISTORY_UUID: &str = "index.history.uuid";
const CLOSED: &str = "index.verified_before_close";
const SHARDS: &str = "index.number_of_shards";
const NORMALIZERS: &str = "index.analysis.normalizer.";
const FILTERS: &str = "index.analysis.filter.";
const IGNORE_ABOVE: &str = "index.mapping.ignore_above";
const OMITS_VECTORS: &str = "index.mapping.exclude_source_vectors";
/// The server works out a default only from the settings that are asked for with it.
const BEHIND_DEFAULTS: &str = "index.mode,index.version.created";
const WITH_DEFAULTS: &str = "&include_defaults=true";

/// The indices that an expression stands for.
#[derive(Debug, Default, PartialEq)]
pub struct Listing {
    pub open: BTreeMap<String, OpenIndex>,
    pub closed: BTreeSet<String>,
}

impl Listing {
    /// Without them, an index that is made again under its name looks the same.
    pub fn has_uuids(&self) -> bool {
        self.open.values().all(|index| index.uuid.is_some())
    }
}

/// Each as far as the server tells.
#[derive(Debug, PartialEq)]
pub struct OpenIndex {
    uuid: Option<String>,
    history_uuid: Option<String>,
    pub shards: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IndexSettings {
    settings: BTreeMap<String, Value>,
    defaults: BTreeMap<String, Value>,
}

impl IndexSettings {
    fn get(&self, name: &str) -> Option<&str> {
        self.settings.get(name).or(self.defaults.get(name))?.as_str()
    }

    fn lower_case_normalizers(&self) -> BTreeSet<String> {
        let mut harmless = BTreeMap::from([("lowercase", true)]);
        let mut lowering = BTreeSet::from(["lowercase"]);
        for (key, value) in &self.settings {
            let Some((name, setting)) =
                key.strip_prefix(NORMALIZERS).and_then(|rest| rest.rsplit_once('.'))
            else {
                continue;
            };
            let list = one_or_many(value);
            *harmless.entry(name).or_insert(true) &= match setting {
                "type" => true,
                "filter" => list.iter().all(|filter| self.is_harmless_filter(filter)),
                _ => list.is_empty(),
            };
            if setting == "filter" && list.contains(&"lowercase".into()) {
                lowering.insert(name);
            }
        }
        let own_lowercase =
            self.settings.keys().any(|key| key.starts_with(&format!("{NORMALIZERS}lowercase.")));
        lowering.retain(|name| harmless[name] && !(*name == "lowercase" && own_lowercase));
        lowering.into_iter().map(String::from).collect()
    }

    /// Unless the index has a filter of its own by that name.
    fn is_harmless_filter(&self, filter: &Value) -> bool {
        let Some(name @ ("lowercase" | "asciifolding")) = filter.as_str() else { return false };
        self.get(&format!("{FILTERS}{name}.type")).is_none()
    }
}

#[derive(Deserialize)]
struct RawMapping<'a> {
    #[serde(borrow)]
    mappings: &'a RawValue,
}

pub struct Metadata {
    pub(super) transport: Arc<dyn Transport>,
    refuses_local: AtomicBool,
}

impl Metadata {
    /// The key of problems with a lookup's `index`. The lookup puts its own before it.
    pub const INDEX_KEY: &str = ".index";

    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, refuses_local: AtomicBool::new(false) }
    }

    pub async fn exists(&self, entry: &str) -> SearchResult<bool> {
        Ok(self.mapping_reply(entry, "&filter_path=none").await?.is_some())
    }

    /// `None` if this user may not read settings, which OpenSearch guards apart from mappings.
    pub async fn list(&self, expression: &str) -> SearchResult<Option<Listing>> {
        let names = [UUID, HISTORY_UUID, SHARDS, CLOSED];
        let mut indices = self.settings(expression, &names, "").await?;
        // Elastic Serverless hides these settings, and names an index that has none only beside defaults.
        let is_hidden = |index: &IndexSettings| index.get(UUID).is_none();
        if indices.as_ref().is_some_and(|indices| indices.values().all(is_hidden)) {
            let names = [&names[..], &[BEHIND_DEFAULTS]].concat();
            indices = self.settings(expression, &names, WITH_DEFAULTS).await?;
        }
        let Some(indices) = indices else { return Ok(None) };
        let mut listing = Listing::default();
        for (name, settings) in indices {
            if settings.get(CLOSED) == Some("true") {
                listing.closed.insert(name);
            } else {
                let index = OpenIndex {
                    uuid: settings.get(UUID).map(String::from),
                    history_uuid: settings.get(HISTORY_UUID).map(String::from),
                    shards: settings.get(SHARDS).and_then(|count| count.parse().ok()),
                };
                listing.open.insert(name, index);
            }
        }
        Ok(Some(listing))
    }

    /// What the aliases in `expression` add to a search of each index. `None` if the server does not tell this user.
    pub async fn alias_filters(
        &self,
        expression: &str,
    ) -> SearchResult<Option<BTreeMap<String, Value>>> {
        let path = SearchShardsParts::Index(&[expression]).url() + "?filter_path=indices";
        let reply = self.send(Request::get(path)).await?;
        if matches!(reply.status, StatusCode::FORBIDDEN | StatusCode::GONE) || lacks_api(&reply) {
            return Ok(None);
        }
        let mut filters = BTreeMap::new();
        let Some(reply) = found(reply, expression)? else { return Ok(Some(filters)) };
        for (name, index) in members(&parse_reply::<Value>(&reply)?["indices"]) {
            let Some(mut filter) = index.get("filter").cloned() else { continue };
            // The filters of several aliases come in any order.
            if let Some(Value::Array(alternatives)) = filter.pointer_mut("/bool/should") {
                alternatives.sort_by_cached_key(Value::to_string);
            }
            filters.insert(name.clone(), filter);
        }
        Ok(Some(filters))
    }

    /// The mapping of each open index, cut down to the top-level fields in which `fields` lie.
    pub async fn mappings(
        &self,
        expression: &str,
        listing: Option<&Listing>,
        fields: &BTreeSet<String>,
    ) -> SearchResult<BTreeMap<String, Arc<Mapping>>> {
        let Some(listing) = listing else {
            // Only the whole mappings name every index.
            return Ok(shared(self.read_mappings(expression, "").await?));
        };
        if listing.open.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut mappings = self.mappings_of_fields(expression, Some(fields)).await?;
        mappings.retain(|name, _| !listing.closed.contains(name));
        if mappings.keys().any(|name| !listing.open.contains_key(name)) {
            return Err(SearchFailure::transient(
                "the indices changed while their mappings were read",
            ));
        }

        let analysis = format!("{NORMALIZERS}*,{FILTERS}*.type");
        let names = [IGNORE_ABOVE, OMITS_VECTORS, &analysis, BEHIND_DEFAULTS];
        let mut settings =
            self.settings(expression, &names, WITH_DEFAULTS).await?.unwrap_or_default();
        for name in listing.open.keys() {
            let mapping =
                mappings.entry(name.clone()).or_insert_with(|| Mapping::read(&Value::Null));
            let settings = settings.remove(name).unwrap_or_default();
            mapping.ignore_above = settings.get(IGNORE_ABOVE).and_then(|limit| limit.parse().ok());
            mapping.omits_vectors = settings.get(OMITS_VECTORS) == Some("true");
            mapping.lower_case_normalizers = settings.lower_case_normalizers();
        }
        Ok(shared(mappings))
    }

    /// Empty if the mappings cannot be read within the size of an ordinary reply.
    pub async fn field_names(&self, expression: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        if expression.is_empty() {
            return names;
        }
        let path = IndicesGetMappingParts::Index(&[expression]).url();
        let request = Request { is_divisible: true, ..Request::get(path) };
        let Ok(reply) = self.send(request).await else { return names };
        let indices: BTreeMap<String, RawMapping<'_>> = parse_reply(&reply).unwrap_or_default();
        for text in BTreeSet::from_iter(indices.values().map(|index| index.mappings.get())) {
            let mapping = Mapping::read(&serde_json::from_str(text).unwrap_or_default());
            names.extend(mapping.names().map(String::from));
        }
        names
    }

    /// Without what the indices' settings add. With `fields`, cut down to those and to what they are aliases of.
    pub async fn mappings_of_fields(
        &self,
        expression: &str,
        fields: Option<&BTreeSet<String>>,
    ) -> SearchResult<BTreeMap<String, Mapping>> {
        let Some(fields) = fields else { return self.read_mappings(expression, "").await };
        let mappings = self.read_mappings(expression, &filter_for(fields.iter())).await?;
        let definitions = mappings.values().flat_map(Mapping::definitions);
        let aliased: Vec<_> =
            definitions.filter_map(Definition::alias_of).map(String::from).collect();
        if aliased.is_empty() {
            return Ok(mappings);
        }
        self.read_mappings(expression, &filter_for(fields.iter().chain(&aliased))).await
    }

    pub async fn read_mappings(
        &self,
        expression: &str,
        filter: &str,
    ) -> SearchResult<BTreeMap<String, Mapping>> {
        let mut mappings = BTreeMap::new();
        if let Some(reply) = self.mapping_reply(expression, filter).await? {
            for (name, index) in parse_reply::<BTreeMap<String, RawMapping<'_>>>(&reply)? {
                let value =
                    serde_json::from_str(index.mappings.get()).map_err(SearchFailure::malformed)?;
                mappings.insert(name, Mapping::read(&value));
            }
        }
        Ok(mappings)
    }

    /// `None` if there is no such index.
    async fn mapping_reply(&self, expression: &str, filter: &str) -> SearchResult<Option<Reply>> {
        let path = IndicesGetMappingParts::Index(&[expression]).url();
        let path = format!("{path}?allow_no_indices=false{filter}");
        let reply = self.send(Request::get(path)).await?;
        if reply.status == StatusCode::FORBIDDEN {
            return Err(SearchFailure::needs_fix(
                Self::INDEX_KEY,
                format!(
                    "the mapping of `{expression}` may not be read; grant the `view_index_metadata` privilege on it, or on OpenSearch `indices:admin/mappings/get`; on OpenSearch Serverless, `aoss:DescribeIndex`; if that is granted, look for a proxy or an IP filter that forbids the request"
                ),
            ));
        }
        found(reply, expression)
    }

    /// `None` if they are forbidden.
    async fn settings(
        &self,
        expression: &str,
        names: &[&str],
        more_options: &str,
    ) -> SearchResult<Option<BTreeMap<String, IndexSettings>>> {
        const OPTIONS: &str =
            "flat_settings=true&allow_no_indices=false&expand_wildcards=open,closed";
        let path = IndicesGetSettingsParts::IndexName(&[expression], names).url();
        let path = format!("{path}?{OPTIONS}{more_options}");
        let reply = self.send(Request::get(path)).await?;
        if reply.status == StatusCode::FORBIDDEN {
            return Ok(None);
        }
        match found(reply, expression)? {
            Some(reply) => parse_reply(&reply).map(Some),
            None => Ok(Some(BTreeMap::new())),
        }
    }

    /// A block has the status of a missing privilege, and must not pass for one.
    async fn send(&self, request: Request) -> SearchResult<Reply> {
        let reply = self.send_locally(request).await?;
        if reply.status == StatusCode::FORBIDDEN {
            let error = ServerError::of(&reply);
            if error.kind == ServerError::BLOCKED {
                return Err(SearchFailure::blocked(&unexpected_reply(&reply), &error));
            }
        }
        Ok(reply)
    }

    /// Adds `local=true`, which spares the master, unless the server refuses it as Elastic Serverless does.
    async fn send_locally(&self, request: Request) -> SearchResult<Reply> {
        if !self.refuses_local.load(Relaxed) {
            let separator = if request.path.contains('?') { '&' } else { '?' };
            let path = format!("{}{separator}local=true", request.path);
            let local = Request { is_divisible: request.is_divisible, ..Request::get(path) };
            let reply = self.transport.send(&local).await?;
            if reply.status != StatusCode::BAD_REQUEST {
                return Ok(reply);
            }
        }
        let reply = self.transport.send(&request).await?;
        self.refuses_local.fetch_or(reply.status.is_success(), Relaxed);
        Ok(reply)
    }
}

/// The reply if it is a success, and `None` if it says that there is no such index.
fn found(reply: Reply, expression: &str) -> SearchResult<Option<Reply>> {
    if reply.status == StatusCode::OK {
        return Ok(Some(reply));
    }
    let error = ServerError::of(&reply);
    match (error.kind.as_str(), reply.status) {
        ("index_not_found_exception", _) => Ok(None),
        ("index_closed_exception", _) => {
            Err(SearchFailure::closed(error.index.as_deref().unwrap_or(expression)))
        }
        _ if error.is_bad_request() => {
            let message = format!("the search cluster refuses `{expression}`: {}", error.reason);
            Err(SearchFailure::needs_fix(Metadata::INDEX_KEY, message))
        }
        (_, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) => {
            let message =
                format!("{}; check the URL and its path prefix", unexpected_reply(&reply));
            Err(SearchFailure::needs_fix("elasticsearch.url", message))
        }
        _ => Err(SearchFailure::transient(unexpected_reply(&reply))),
    }
}

fn filter_for<'a>(fields: impl Iterator<Item = &'a String>) -> String {
    let mut paths = BTreeSet::from_iter(
        ["_source", "dynamic", "enabled", "runtime", "**.copy_to"]
            .map(|name| format!("*.mappings.{name}")),
    );
    for field in fields {
        // The filter has a syntax of its own, so a name is cut where it stops being plain.
        // The star also covers a name with dots that is mapped in one piece.
        let plain = field.split(|c: char| !(c.is_alphanumeric() || "_@-".contains(c))).next();
        let plain = plain.unwrap_or_default();
        let star = if plain.len() < field.len() { "*" } else { "" };
        paths.insert(format!("*.mappings.properties.{plain}{star}"));
    }
    format!("&filter_path={}", escaped(&Vec::from_iter(paths).join(",")))
}

/// Indices under a pattern mostly have the same mapping, which is then held once.
fn shared(mappings: BTreeMap<String, Mapping>) -> BTreeMap<String, Arc<Mapping>> {
    let mut shared = BTreeMap::new();
    let mut previous: Option<Arc<Mapping>> = None;
    for (name, mapping) in mappings {
        let mapping =
            previous.filter(|previous| **previous == mapping).unwrap_or_else(|| mapping.into());
        shared.insert(name, mapping.clone());
        previous = Some(mapping);
    }
    shared
}
