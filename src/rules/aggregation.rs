//! A lookup's `aggregations`, and what is known of each kind without a server.

use serde_json::Value;

use super::{Lookup, Source};
use crate::record::json;

/// A double holds every whole number below this, and the server aggregates in doubles.
pub const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

/// One of `aggregations`, or one of those inside it.
#[derive(Debug)]
pub struct Aggregation {
    pub name: String,
    /// Where it stands in its lookup, as in `aggregations.shops.aggs.spent`.
    pub config_key: String,
    /// As in `sum`.
    pub kind: String,
    pub parameters: Value,
    pub meta: Option<Value>,
    pub inner: Vec<Aggregation>,
    /// The `nested` object whose elements it sees in place of documents.
    pub nested: Option<String>,
    /// Whether only its first buckets are wanted, so that others may be left out.
    pub takes_first_buckets: bool,
}

/// What the server works out over all the documents that match one key.
#[derive(Clone, Debug)]
pub struct Aggregates {
    pub count: usize,
    /// A JSON object with the result of each aggregation.
    pub results: String,
}

impl Aggregation {
    /// Whether each shard gives only its best buckets, and the result says what that may have cost.
    pub fn ranks_buckets(&self) -> bool {
        matches!(&*self.kind, "terms" | "multi_terms")
    }

    /// Whether it reads the results of other aggregations, and no documents.
    pub fn is_pipeline(&self) -> bool {
        self.kind == "bucket_sort" || !self.parameters["buckets_path"].is_null()
    }

    pub fn has_script(&self) -> bool {
        !self.parameters["script"].is_null()
    }

    pub fn field(&self) -> Option<&str> {
        self.parameters["field"].as_str()
    }

    /// All the fields whose values it reads.
    pub fn fields(&self) -> Vec<&str> {
        let mut fields = Vec::from_iter(self.field());
        let mut left = Vec::new();
        if matches!(&*self.kind, "weighted_avg" | "multi_terms" | "composite" | "top_metrics") {
            left.push(&self.parameters);
        }
        while let Some(value) = left.pop() {
            fields.extend(value["field"].as_str());
            left.extend(value.as_array().into_iter().flatten());
            for (name, member) in value.as_object().into_iter().flatten() {
                left.extend((!matches!(&**name, "script" | "sort")).then_some(member));
            }
        }
        fields
    }

    /// Its result where its field has just these values, spelt as a server does. `None` if only a
    /// server can tell.
    pub fn result_over(&self, values: &[i64]) -> Option<String> {
        let has_only_a_field = self.parameters.as_object()?.len() == 1 && self.meta.is_none();
        let largest = values.iter().map(|value| value.unsigned_abs()).max().unwrap_or(0);
        let is_exact = largest as f64 * (values.len() as f64) < EXACT_INTEGERS;
        if !has_only_a_field || self.field().is_none() || !is_exact {
            return None;
        }
        let spelt = |number: Option<f64>| number.map_or("null".to_owned(), as_java_spells);
        let (count, total) = (values.len(), values.iter().sum::<i64>() as f64);
        let sum = as_java_spells(total);
        let min = spelt(values.iter().min().map(|least| *least as f64));
        let max = spelt(values.iter().max().map(|most| *most as f64));
        let avg = spelt((count > 0).then(|| total / count as f64));
        let value = match &*self.kind {
            "value_count" => count.to_string(),
            "sum" => sum,
            "min" => min,
            "max" => max,
            "avg" => avg,
            "stats" => {
                return Some(format!(
                    r#"{{"count":{count},"min":{min},"max":{max},"avg":{avg},"sum":{sum}}}"#
                ));
            }
            _ => return None,
        };
        Some(format!(r#"{{"value":{value}}}"#))
    }
}

fn as_java_spells(number: f64) -> String {
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let scientific = format!("{number:E}");
    if scientific.contains('.') { scientific } else { scientific.replace('E', ".0E") }
}

impl Aggregates {
    /// `results` has an aggregation's name, and its result as JSON.
    pub fn new<'n>(
        count: usize,
        results: impl IntoIterator<Item = (&'n str, impl AsRef<str>)>,
    ) -> Self {
        let mut text = String::from("{");
        for (position, (name, result)) in results.into_iter().enumerate() {
            text += if position > 0 { "," } else { "" };
            json::push_quoted(&mut text, name);
            text.extend([":", result.as_ref()]);
        }
        Self { count, results: text + "}" }
    }

    /// For a lookup that has no aggregations.
    pub fn count(count: usize) -> Self {
        Self { count, results: "{}".into() }
    }
}

impl Lookup {
    /// Whether it copies `_count` or the result of an aggregation.
    pub fn aggregates(&self) -> bool {
        self.copies_from(Source::Count) || self.copies_from(Source::Aggregations)
    }

    /// Otherwise the count tells a hit from a miss.
    pub fn fetches_documents(&self) -> bool {
        self.copies.is_empty() || self.copies.iter().any(|copy| !copy.from.source().is_aggregate())
    }

    /// At every depth, each before those inside it.
    pub fn all_aggregations(&self) -> Vec<&Aggregation> {
        flattened(&self.aggregations)
    }
}

pub(super) fn flattened(aggregations: &[Aggregation]) -> Vec<&Aggregation> {
    let mut all = Vec::new();
    for aggregation in aggregations {
        all.push(aggregation);
        all.extend(flattened(&aggregation.inner));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelt_as_a_server_spells_them() {
        for (number, spelling) in [
            (0.0, "0.0"),
            (-24_000.0, "-24000.0"),
            (9_999_999.5, "9999999.5"),
            (1e7, "1.0E7"),
            (12_345_678.0, "1.2345678E7"),
            (0.001, "0.001"),
            (0.0005, "5.0E-4"),
        ] {
            assert_eq!(as_java_spells(number), spelling);
        }
    }
}
