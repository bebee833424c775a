//! What an index looks like: the fields that could be keys, and some of its documents.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use elasticsearch::SearchParts;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::connect::{Transport, parse_reply};
use super::failure::{SearchFailure, unexpected_reply};
use super::plan::{Class, Field, Metadata, values_of};
use crate::http::Request;
use crate::record::json;

const MOST_DOCUMENTS: usize = 1000;

pub struct Profile {
    /// How many indices the name stands for.
    pub indices: usize,
    pub fields: Vec<KeyField>,
    /// As JSON.
    pub documents: Vec<String>,
}

pub struct KeyField {
    pub name: String,
    /// Those in the documents, without any quotes.
    pub values: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Body {
    hits: Hits,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "_id")]
    id: String,
    #[serde(rename = "_source")]
    source: Option<Box<RawValue>>,
}

impl Profile {
    /// `None` if there is no such index.
    pub async fn read(transport: Arc<dyn Transport>, index: &str) -> anyhow::Result<Option<Self>> {
        let mappings = Metadata::new(transport.clone()).read_mappings(index, "").await?;
        if mappings.is_empty() {
            return Ok(None);
        }
        let hits = some_hits(&*transport, index).await?;
        let documents: Vec<_> =
            hits.iter().flat_map(|hit| &hit.source).map(|source| source.get().to_owned()).collect();
        let mut fields = BTreeMap::from([("_id", hits.into_iter().map(|hit| hit.id).collect())]);
        for mapping in mappings.values() {
            for name in mapping.names() {
                let is_sub_field = mapping.parents(name).any(|parent| parent.hides_members());
                let may_be_key = Field::find(mapping, name, true).is_some_and(|field| {
                    mapping
                        .get(&field.target)
                        .is_some_and(|target| target.parameters["index"] != false)
                        && matches!(field.class, Class::Keyword | Class::Integer(_) | Class::Ip)
                });
                if may_be_key && !is_sub_field {
                    fields.entry(name).or_insert_with(|| texts_of(&documents, name));
                }
            }
        }
        let fields = fields
            .into_iter()
            .map(|(name, values)| KeyField { name: name.to_owned(), values })
            .collect();
        Ok(Some(Self { indices: mappings.len(), fields, documents }))
    }
}

fn texts_of(documents: &[String], field: &str) -> BTreeSet<String> {
    let values = documents.iter().flat_map(|document| values_of(document, field));
    values.map(|value| json::unquote(value).unwrap_or(value.into()).into_owned()).collect()
}

async fn some_hits(transport: &dyn Transport, index: &str) -> Result<Vec<Hit>, SearchFailure> {
    let mut size = MOST_DOCUMENTS;
    loop {
        let request =
            Request::post(SearchParts::Index(&[index]).url(), json!({"size": size}).to_string());
        let read =
            transport.send(&request).await.and_then(|reply| match reply.status.is_success() {
                true => Ok(parse_reply::<Body>(&reply)?.hits.hits),
                false => Err(SearchFailure::transient(format!(
                    "cannot read `{index}`: {}",
                    unexpected_reply(&reply)
                ))),
            });
        match read {
            Err(failure) if failure.may_lie_with_documents() && size > 1 => size /= 10,
            result => return result,
        }
    }
}
