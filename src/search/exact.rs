//! Exact keys: those for which inlay itself can tell which hits are theirs.
//!
//! A key and a hit are both reduced to a *term*: each coordinate's value as the index holds it, as
//! JSON, one per line. A hit's terms come from its doc values and not its `_source`, where the same
//! value may be an array, a number, a dotted name, a `null_value` or a `copy_to`.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::page::{Hit, Page};
use super::plan::{Class, Field, Plan};
use crate::config::{Hits, Op};
use crate::record::json::{self, Json, Name, Shape};
use crate::rules::{Lookup, key_parts};

/// Arrays in several fields of one document multiply.
const MAX_TERMS_PER_HIT: usize = 100_000;
/// In bytes. The server refuses a longer id.
const MAX_ID_LENGTH: usize = 512;

impl Plan {
    /// Why none of this lookup's keys is exact, if that is so.
    pub fn inexactness(&self, lookup: &Lookup) -> Option<String> {
        let of_coordinate = |(coordinate, field): (&crate::rules::Coordinate, &Field)| {
            let reason = match coordinate.op {
                Op::Literal | Op::Text if coordinate.or_missing => "has `or_missing`".to_owned(),
                Op::Literal | Op::Text => field.doubt?.to_owned(),
                other => format!("is compared with `op: {}`", other.name()),
            };
            Some(format!("{} {reason}", field.describe()))
        };
        let by_score = || {
            lookup
                .sort
                .iter()
                .any(|sort| sort.field == "_score")
                .then(|| "`sort` uses `_score`".to_owned())
        };
        lookup.coordinates.iter().zip(&self.fields).find_map(of_coordinate).or_else(by_score)
    }

    /// `None` if the server might read the key otherwise than it is spelt, or refuse it.
    pub fn term_of_key<'k>(&self, key: &'k str) -> Option<Cow<'k, str>> {
        if let [field] = &self.fields[..] {
            return field.term(key);
        }
        let parts: Option<Vec<_>> =
            self.fields.iter().zip(key_parts(key)).map(|(field, part)| field.term(part)).collect();
        Some(parts?.join("\n").into())
    }

    /// Every term that finds this hit. `None` if that is in doubt.
    pub fn terms_of_hit(&self, hit: &Hit) -> Option<Vec<String>> {
        // An alias may have moved to an index whose mapping has not been read yet.
        self.indices.get(hit.index.get().trim_matches('"'))?;
        let doc_values = Json::trusted(hit.fields.as_deref().map_or("{}", |fields| fields.get()));
        let mut each_field = self.fields.iter().map(|field| field.values_in(hit, &doc_values));
        let first = each_field.next()??;
        each_field.try_fold(first, |terms, values| {
            let values = values.filter(|values| values.len() * terms.len() <= MAX_TERMS_PER_HIT)?;
            Some(
                terms
                    .iter()
                    .flat_map(|term| values.iter().map(move |value| format!("{term}\n{value}")))
                    .collect(),
            )
        })
    }

    /// A search for many terms' hits, each with the doc values that [`Self::terms_of_hit`] reads.
    pub fn exact_search(&self, lookup: &Lookup, size: usize, query: Value) -> Value {
        let mut body =
            self.body(lookup, size, json!({"must": [{"constant_score": {"filter": null}}]}));
        body["query"]["bool"]["must"][0]["constant_score"]["filter"] = query;
        body["docvalue_fields"] = self
            .fields
            .iter()
            .filter(|field| field.class != Class::Id)
            .map(|field| field.target.as_str())
            .collect();
        if self.sort.is_empty() {
            body["sort"] = json!(["_doc"]);
        }
        body
    }
}

impl Page {
    /// Whether `count` hits of one key stand in an order that a search for it alone could give.
    /// Unsorted hits tie within a shard, but each shard scores a term by its own statistics.
    pub fn keeps_order(&self, lookup: &Lookup, count: usize) -> bool {
        count <= 1
            || self.shards == 1
            || !lookup.sort.is_empty()
            || lookup.hits == Hits::Only
            || lookup.copies.is_empty()
    }
}

impl Field {
    fn term<'k>(&self, part: &'k str) -> Option<Cow<'k, str>> {
        if let Class::Integer(bits) = self.class {
            // The field would also read "007" and 7.0 as 7.
            let digits = part.trim_matches('"');
            let number: i64 = digits.parse().ok()?;
            return (matches!(number >> (bits - 1), 0 | -1) && number.to_string() == digits)
                .then_some(digits.into());
        }
        let term: Cow<'_, str> = if Shape::of(part) == Shape::String {
            part.into()
        } else {
            format!("\"{part}\"").into()
        };
        // Bytes are never fewer than characters, so this errs towards the plain way, which is precise.
        let length = term.len() - 2;
        let fits = if self.class == Class::Id {
            (1..=MAX_ID_LENGTH).contains(&length)
        } else {
            self.ignore_above.is_none_or(|limit| length <= limit)
        };
        fits.then_some(term)
    }

    fn values_in(&self, hit: &Hit, doc_values: &Json<'_>) -> Option<Vec<String>> {
        let canonical = |text: &str| {
            if text.contains('\\') {
                json::unquote(text).map(|plain| json::quote(&plain))
            } else {
                Some(text.to_owned())
            }
        };
        if self.class == Class::Id {
            return Some(vec![canonical(hit.id.get())?]);
        }
        let Some(position) = doc_values.find_member(&Name::new(&self.target)) else {
            return Some(Vec::new());
        };
        let elements = doc_values.children()[position].value.children();
        let mut values: Vec<_> = elements
            .iter()
            .map(|element| canonical(&element.value.text()))
            .collect::<Option<_>>()?;
        // Doc values are sorted, and a number may repeat.
        values.dedup();
        Some(values)
    }
}
