//! What an index looks like: the fields that could be keys, and some of its documents.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use elasticsearch::SearchParts;

use serde_json::json;
use serde_json::value::RawValue;

use super::connect::{Transport, parse_reply};
use super::failure::{SearchFailure, SearchResult, unexpected_reply};
use super::plan::{Class, MappedField, Metadata, value_type, values_of};
use crate::http::Request;
use crate::record::{ValueType, json};

const MOST_DOCUMENTS: usize = 1000;

pub struct Profile {
    /// How many indices the name stands for.
    pub indices: usize,
    /// For each field, its values in the documents, without any quotes.
    pub fields: BTreeMap<String, BTreeSet<String>>,
    /// The fields whose copies get a type from the mappings.
    pub typed_fields: BTreeSet<String>,
    /// As JSON.
    pub documents: Vec<String>,
}

impl Profile {
    /// `None` if there is no such index.
    pub async fn read(transport: Arc<dyn Transport>, index: &str) -> anyhow::Result<Option<Self>> {
        let mappings = Metadata::new(transport.clone()).read_mappings(index, "").await?;
        if mappings.is_empty() {
            return Ok(None);
        }
        let reply = some_hits(&*transport, index).await?;
        let documents =
            Vec::from_iter(values_of(&reply, "hits.hits._source").into_iter().map(String::from));
        let mut fields = BTreeMap::from([("_id".to_owned(), texts_of(&[reply], "hits.hits._id"))]);
        for mapping in mappings.values() {
            for name in mapping.names() {
                let is_sub_field = mapping.parents(name).any(|parent| parent.hides_members());
                let may_be_key = MappedField::find(mapping, name, true)
                    .filter(|field| {
                        matches!(field.class, Class::Keyword | Class::Integer(_) | Class::Ip)
                    })
                    .and_then(|field| mapping.get(&field.target))
                    .is_some_and(|target| target.parameters["index"] != false);
                if may_be_key && !is_sub_field {
                    fields.entry(name.to_owned()).or_insert_with(|| texts_of(&documents, name));
                }
            }
        }
        let all = Vec::from_iter(mappings.values());
        let mut typed_fields = BTreeSet::from_iter(all.iter().flat_map(|mapping| mapping.names()));
        typed_fields.retain(|name| has_type(&value_type(&all, name)));
        let typed_fields = typed_fields.into_iter().map(String::from).collect();
        Ok(Some(Self { indices: mappings.len(), fields, typed_fields, documents }))
    }
}

fn has_type(mapped: &ValueType) -> bool {
    match mapped {
        ValueType::Date { copied_as, .. } => has_type(copied_as),
        other => *other != ValueType::Unknown,
    }
}

fn texts_of(documents: &[String], field: &str) -> BTreeSet<String> {
    let values = documents.iter().flat_map(|document| values_of(document, field));
    values.map(|value| json::unquote(value).unwrap_or(value.into()).into_owned()).collect()
}

/// Gives the body of the reply.
async fn some_hits(transport: &dyn Transport, index: &str) -> SearchResult<String> {
    let mut size = MOST_DOCUMENTS;
    loop {
        let request =
            Request::post(SearchParts::Index(&[index]).url(), json!({"size": size}).to_string());
        let read = transport.send(&request).await.and_then(|reply| {
            if !reply.status.is_success() {
                let reason = format!("cannot read `{index}`: {}", unexpected_reply(&reply));
                return Err(SearchFailure::transient(reason));
            }
            Ok(parse_reply::<&RawValue>(&reply)?.get().to_owned())
        });
        match read {
            Err(failure) if failure.may_lie_with_documents() && size > 1 => size /= 10,
            result => return result,
        }
    }
}
