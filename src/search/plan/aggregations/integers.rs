//! The server adds and compares integers as doubles, which round from 2^53 on. A sum can lose
//! digits on the way and still end small, so the values themselves are looked at.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::rules::{Aggregation, EXACT_INTEGERS, Lookup};
use crate::search::plan::{Class, Indices, MappedField};

/// An aggregation of inlay's own over one field's values.
pub struct IntegerCheck {
    pub name: String,
    pub aggregation: Value,
    pub field: String,
    /// Otherwise the values are only compared.
    is_summed: bool,
}

#[derive(Deserialize)]
struct Stats {
    count: f64,
    min: Option<f64>,
    max: Option<f64>,
    sum: f64,
}

#[derive(Deserialize)]
struct NestedStats {
    values: Stats,
}

impl IntegerCheck {
    pub(super) fn all_for(lookup: &Lookup, indices: &Indices) -> Vec<Self> {
        let mut checks = Vec::<Self>::new();
        for own in lookup.all_aggregations().into_iter().filter(|_| !lookup.allow_approximate) {
            let Some(check) = Self::new(own, indices, checks.len()) else { continue };
            match checks.iter_mut().find(|known| known.aggregation == check.aggregation) {
                Some(known) => known.is_summed |= check.is_summed,
                None => checks.push(check),
            }
        }
        checks
    }

    /// `None` if the result is exact anyway, or is expected to be a rounded one.
    fn new(own: &Aggregation, indices: &Indices, number: usize) -> Option<Self> {
        let is_summed = matches!(&*own.kind, "sum" | "stats" | "extended_stats");
        let is_compared = matches!(&*own.kind, "min" | "max" | "range" | "histogram");
        let field = own.field().filter(|_| (is_summed || is_compared) && !own.has_script())?;
        let may_round = |field: MappedField| match field.class {
            Class::Integer(bits) => is_summed || bits == 64,
            _ => field.type_name == "unsigned_long",
        };
        // A field that no index has yet may come as a `long`.
        let mut mapped = indices.fields_named(field).peekable();
        if mapped.peek().is_some() && !mapped.any(may_round) {
            return None;
        }
        let mut aggregation = json!({"stats": {"field": field}});
        if let Some(missing) = own.parameters.get("missing") {
            aggregation["stats"]["missing"] = missing.clone();
        }
        if let Some(path) = &own.nested {
            aggregation = json!({"nested": {"path": path}, "aggs": {"values": aggregation}});
        }
        let name = format!("inlay_integers_{number}");
        Some(Self { name, aggregation, field: field.to_owned(), is_summed })
    }

    /// Whether its result shows that nothing was rounded, over these documents or any part of them.
    pub fn passes(&self, result: &str) -> bool {
        let stats = match self.aggregation.get("nested") {
            Some(_) => serde_json::from_str(result).map(|nested: NestedStats| nested.values),
            None => serde_json::from_str(result),
        };
        let Ok(Stats { count, min, max, sum }) = stats else { return false };
        let (min, max) = (min.unwrap_or(0.0), max.unwrap_or(0.0));
        let largest = min.abs().max(max.abs());
        let most_reached = match self.is_summed {
            false => largest,
            true if min >= 0.0 || max <= 0.0 => sum.abs(),
            true => count * largest,
        };
        most_reached < EXACT_INTEGERS
    }
}
