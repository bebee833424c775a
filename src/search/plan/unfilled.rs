//! Finds a keyword sub-field that was added to the mapping after documents were indexed.
//! Their keys would miss in it until the documents are written again.

use std::collections::BTreeMap;
use std::sync::Arc;

use elasticsearch::SearchParts;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::field::MappedField;
use super::mapping::Mapping;
use super::metadata::Metadata;
use super::stored::{text_of, values_of};
use crate::http::Request;
use crate::rules::Coordinate;
use crate::search::connect::{Transport, parse_reply};
use crate::search::failure::{SearchFailure, SearchResult, ServerError, unexpected_reply};

/// A value over `ignore_above` is not in the sub-field either, so one document would prove nothing.
const SAMPLE_SIZE: usize = 20;
/// The search reads through every document that has the field, which in a huge index it cannot finish.
const SEARCH_TIMEOUT: &str = "2s";

/// A text field, and the sub-field that is asked in its place in these indices.
struct Substitution<'a> {
    text: MappedField,
    keyword: MappedField,
    indices: Vec<&'a str>,
}

#[derive(Deserialize)]
struct SampleReply<'a> {
    #[serde(borrow)]
    hits: SampleHits<'a>,
}

#[derive(Deserialize)]
struct SampleHits<'a> {
    #[serde(borrow)]
    hits: Vec<SampledDocument<'a>>,
}

#[derive(Deserialize)]
struct SampledDocument<'a> {
    #[serde(rename = "_index")]
    index: String,
    #[serde(rename = "_source", borrow)]
    source: Option<&'a RawValue>,
}

/// Fails if a document of these indices has a coordinate's text, and nothing in its sub-field.
pub async fn refuse_unfilled_sub_fields(
    transport: &dyn Transport,
    expression: &str,
    indices: &BTreeMap<String, Arc<Mapping>>,
    coordinates: &[&Coordinate],
) -> SearchResult<()> {
    for substitution in substitutions(indices, coordinates) {
        let path = SearchParts::Index(&[expression]).url();
        let request = Request::post(path, substitution.search().to_string());
        let sampled = transport.send(&request).await.and_then(|reply| match reply.status {
            StatusCode::OK => substitution.check(&parse_reply::<SampleReply<'_>>(&reply)?.hits),
            // The lookup's own searches meet whatever is wrong here, and say it better.
            StatusCode::FORBIDDEN => Ok(()),
            _ if ServerError::of(&reply).is_bad_request() => Ok(()),
            _ => Err(SearchFailure::transient(unexpected_reply(&reply))),
        });
        // A document that is too large or unreadable proves nothing.
        if let Err(SearchFailure::Cluster(_)) = sampled {
            return sampled;
        }
    }
    Ok(())
}

fn substitutions<'a>(
    indices: &'a BTreeMap<String, Arc<Mapping>>,
    coordinates: &[&Coordinate],
) -> Vec<Substitution<'a>> {
    let mut found = Vec::<Substitution<'a>>::new();
    for (index, mapping) in indices {
        for coordinate in coordinates {
            let Some(text) = MappedField::find(mapping, &coordinate.field, false) else { continue };
            let Some(keyword) = MappedField::of_coordinate(mapping, coordinate) else { continue };
            match found.iter_mut().find(|known| known.text == text && known.keyword == keyword) {
                Some(known) => known.indices.push(index),
                None if keyword.target == text.target => {}
                None => found.push(Substitution { text, keyword, indices: vec![index] }),
            }
        }
    }
    found
}

impl Substitution<'_> {
    fn search(&self) -> Value {
        let mut lacks_keyword = json!({"bool": {
            "filter": {"exists": {"field": self.text.target}},
            "must_not": {"exists": {"field": self.keyword.target}},
        }});
        for path in self.text.nested.iter().rev() {
            lacks_keyword =
                json!({"nested": {"path": path, "query": lacks_keyword, "ignore_unmapped": true}});
        }
        json!({
            "size": SAMPLE_SIZE,
            "timeout": SEARCH_TIMEOUT,
            "track_total_hits": false,
            "_source": self.text.source_names,
            "query": {"bool": {"filter": [{"terms": {"_index": self.indices}}, lacks_keyword]}},
        })
    }

    fn check(&self, sample: &SampleHits<'_>) -> SearchResult<()> {
        for SampledDocument { index, source } in &sample.hits {
            let source = source.map_or("{}", RawValue::get);
            let values = self.text.source_names.iter().flat_map(|name| values_of(source, name));
            let texts = Vec::from_iter(values.filter_map(text_of));
            if !texts.is_empty() && texts.iter().all(|text| self.keyword.holds_as_spelt(text)) {
                let keyword = &self.keyword.target;
                let message = format!(
                    "`{index}` has documents that were indexed before `{keyword}` was mapped, so lookups for them would miss; fill it with `POST /{index}/_update_by_query`, or name `{keyword}` in the coordinate to leave them out"
                );
                return Err(SearchFailure::needs_fix(Metadata::INDEX_KEY, message));
            }
        }
        Ok(())
    }
}
