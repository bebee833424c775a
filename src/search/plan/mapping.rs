//! Fetches index mappings, and lists the fields in them.

use std::collections::BTreeMap;

use elasticsearch::http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::rules::Lookup;
use crate::search::cluster::Cluster;
use crate::search::failure::Failure;

const IGNORE_ABOVE: &str = "index.mapping.ignore_above";

/// One index's fields, by dotted name.
#[derive(Default)]
pub struct Mapping {
    fields: BTreeMap<String, Definition>,
    pub ignore_above: Option<u64>,
}

#[derive(Clone)]
pub struct Definition {
    pub name: String,
    /// The `nested` objects around the field, outermost first.
    pub nested: Vec<String>,
    pub parameters: Value,
}

/// The index as a segment of a URL's path.
pub fn index_in_url(lookup: &Lookup) -> String {
    utf8_percent_encode(&lookup.index, NON_ALPHANUMERIC).to_string()
}

/// The mapping of each index that the lookup's `index` stands for; none if there is no such index.
pub async fn fetch(
    cluster: &Cluster,
    lookup: &Lookup,
) -> Result<BTreeMap<String, Mapping>, Failure> {
    #[derive(Deserialize)]
    struct Index {
        mappings: Value,
    }

    let path = format!("{}/_mapping?allow_no_indices=false", index_in_url(lookup));
    let reply = cluster.send(Method::Get, &path, None).await?;
    let refuse =
        |message: String| Err(Failure::setup(format!("{}.index", lookup.config_key), message));
    match (reply.status, reply.error()) {
        (StatusCode::OK, _) => {
            let indices: BTreeMap<String, Index> = reply.parse()?;
            let settings = fetch_ignore_above(cluster, lookup).await?;
            let read = |(name, index): (String, Index)| {
                let ignore_above = settings[&name]["settings"][IGNORE_ABOVE]
                    .as_str()
                    .and_then(|limit| limit.parse().ok());
                (name, Mapping { ignore_above, ..Mapping::read(&index.mappings) })
            };
            Ok(indices.into_iter().map(read).collect())
        }
        (StatusCode::NOT_FOUND, Some(error)) if error.kind == "index_not_found_exception" => {
            Ok(BTreeMap::new())
        }
        (StatusCode::FORBIDDEN, _) => refuse(format!(
            "the mapping of `{}` may not be read; grant the `view_index_metadata` privilege on it",
            lookup.index
        )),
        (StatusCode::BAD_REQUEST, Some(error)) if error.kind != "index_closed_exception" => {
            refuse(format!("the server refuses `{}`: {}", lookup.index, error.reason))
        }
        (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED, _) => Err(Failure::setup(
            "elasticsearch.url",
            format!("{}; check the URL and its path prefix", reply.unexpected()),
        )),
        _ => Err(Failure::Passing(reply.unexpected())),
    }
}

/// Newer Elasticsearch has a default for all of an index's keywords, which the mapping does not show.
async fn fetch_ignore_above(cluster: &Cluster, lookup: &Lookup) -> Result<Value, Failure> {
    let path = format!("{}/_settings/{IGNORE_ABOVE}?flat_settings=true", index_in_url(lookup));
    let reply = cluster.send(Method::Get, &path, None).await?;
    match reply.status {
        StatusCode::OK => reply.parse(),
        // OpenSearch guards settings with a privilege of their own, and has no such setting.
        StatusCode::FORBIDDEN => Ok(Value::Null),
        _ => Err(Failure::Passing(reply.unexpected())),
    }
}

impl Mapping {
    fn read(mappings: &Value) -> Self {
        let mut mapping = Self::default();
        mapping.add_fields("", &[], &mappings["properties"]);
        // A runtime field hides a mapped one of the same name.
        for (name, field) in members(&mappings["runtime"]) {
            mapping.add(name.clone(), &[], json!({"type": field["type"], "runtime": true}));
        }
        mapping.add("_id".into(), &[], json!({"type": "_id"}));
        mapping.add("_index".into(), &[], json!({"type": "_index"}));
        mapping
    }

    fn add(&mut self, name: String, nested: &[String], parameters: Value) {
        self.fields.insert(name.clone(), Definition { name, nested: nested.to_vec(), parameters });
    }

    fn add_fields(&mut self, prefix: &str, nested: &[String], fields: &Value) {
        for (name, field) in members(fields) {
            let name = format!("{prefix}{name}");
            let mut nested = nested.to_vec();
            if field["type"] == "nested" {
                nested.push(name.clone());
            }
            for inner in ["properties", "fields"] {
                self.add_fields(&format!("{name}."), &nested, &field[inner]);
            }
            let own = members(field).filter(|(key, _)| *key != "properties");
            self.add(name, &nested, own.map(|(key, value)| (key.clone(), value.clone())).collect());
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// Follows a field alias, and finds the keys below a flattened object.
    pub fn field(&self, name: &str) -> Option<Definition> {
        if let Some(field) = self.fields.get(name) {
            let target = field.parameters["path"].as_str().filter(|_| field.type_name() == "alias");
            return target.map_or(Some(field), |target| self.fields.get(target)).cloned();
        }
        let mut parents =
            name.match_indices('.').filter_map(|(at, _)| self.fields.get(&name[..at]));
        let flattened =
            parents.find(|parent| matches!(parent.type_name(), "flattened" | "flat_object"))?;
        Some(Definition { name: name.to_owned(), ..flattened.clone() })
    }

    /// The sub-field that holds a text field's whole value, unchanged if there is a choice.
    pub fn keyword_of(&self, text: &Definition) -> Option<Definition> {
        let keywords =
            members(&text.parameters["fields"]).filter(|(_, field)| field["type"] == "keyword");
        let (name, _) = keywords
            .min_by_key(|(name, field)| (!field["normalizer"].is_null(), *name != "keyword"))?;
        self.field(&format!("{}.{name}", text.name))
    }
}

impl Definition {
    pub fn type_name(&self) -> &str {
        self.parameters["type"].as_str().unwrap_or("object")
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flat_map(Map::iter)
}
