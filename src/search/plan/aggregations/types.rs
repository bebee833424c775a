//! The types of aggregations' results, for a schema's new field.

use crate::record::ValueType::{self, Double, Json, Long, Timestamp, Unknown};
use crate::rules::{Aggregation, Lookup};
use crate::search::plan::field_type::FieldType;
use crate::search::plan::value_type::value_type;
use crate::search::plan::{Class, MappedField, Mapping, members};

type Members = Vec<(String, ValueType)>;

/// The type of an object that holds `_aggregations`.
pub fn of_results(lookup: &Lookup, mappings: &[&Mapping]) -> ValueType {
    let results = ValueType::Object(of_all(&lookup.aggregations, mappings));
    ValueType::Object(vec![member("_aggregations", results)])
}

fn member(name: &str, of_value: ValueType) -> (String, ValueType) {
    (name.to_owned(), of_value)
}

fn of_all(aggregations: &[Aggregation], mappings: &[&Mapping]) -> Members {
    let typed = |aggregation: &Aggregation| {
        let Some(mut members) = Typing::new(aggregation, mappings).members() else {
            return member(&aggregation.name, Json);
        };
        members.extend(aggregation.meta.iter().map(|_| member("meta", Json)));
        member(&aggregation.name, ValueType::Object(members))
    };
    aggregations.iter().map(typed).collect()
}

struct Typing<'a> {
    aggregation: &'a Aggregation,
    mappings: &'a [&'a Mapping],
    /// Its field, in each index that has it.
    fields: Vec<MappedField>,
}

impl<'a> Typing<'a> {
    fn new(aggregation: &'a Aggregation, mappings: &'a [&'a Mapping]) -> Self {
        let find = |mapping: &&Mapping| MappedField::find(mapping, aggregation.field()?, false);
        Self { aggregation, mappings, fields: mappings.iter().filter_map(find).collect() }
    }

    /// `None` for a kind whose result is copied as JSON.
    fn members(&self) -> Option<Members> {
        let parameters = &self.aggregation.parameters;
        let buckets = |own: Members| match parameters["keyed"].as_bool() {
            Some(true) => member("buckets", Json),
            _ => member("buckets", ValueType::array_of(ValueType::Object(self.bucket(own)))),
        };
        Some(match &*self.aggregation.kind {
            "value_count" | "cardinality" => vec![member("value", Long)],
            "sum" | "min" | "max" | "avg" | "weighted_avg" | "sum_bucket" | "avg_bucket"
            | "bucket_script" | "cumulative_sum" => self.spelt(&["value"], Double),
            "stats" | "stats_bucket" => {
                let figures = self.spelt(&["min", "max", "avg", "sum"], Double);
                [vec![member("count", Long)], figures].concat()
            }
            "filter" | "missing" | "nested" | "reverse_nested" => self.bucket(Vec::new()),
            "terms" => vec![
                member("doc_count_error_upper_bound", Long),
                member("sum_other_doc_count", Long),
                buckets(self.term()),
            ],
            "histogram" => vec![buckets(self.spelt(&["key"], Double))],
            "date_histogram" => vec![buckets(self.spelt(&["key"], Timestamp))],
            "range" | "date_range" => {
                let bounds = self.spelt(&["from", "to"], Double);
                vec![buckets([vec![member("key", ValueType::String)], bounds].concat())]
            }
            "filters"
                if parameters.as_object()?.len() == 1 && parameters["filters"].is_object() =>
            {
                let bucket = ValueType::Object(self.bucket(Vec::new()));
                let named =
                    members(&parameters["filters"]).map(|(name, _)| member(name, bucket.clone()));
                vec![member("buckets", ValueType::Object(named.collect()))]
            }
            _ => return None,
        })
    }

    fn bucket(&self, mut own: Members) -> Members {
        own.push(member("doc_count", Long));
        own.extend(of_all(&self.aggregation.inner, self.mappings));
        own
    }

    /// These members, each with the text that the server adds for a date or a `format`.
    fn spelt(&self, names: &[&str], of_each: ValueType) -> Members {
        let is_plain = |field: &MappedField| {
            (field.holds_numbers() && field.type_name != "unsigned_long") || field.holds_keywords()
        };
        let has_text = !self.aggregation.parameters["format"].is_null()
            || self.fields.is_empty()
            || !self.fields.iter().all(is_plain);
        let mut members = Members::new();
        for name in names {
            members.push(member(name, of_each.clone()));
            members.extend(has_text.then(|| member(&format!("{name}_as_string"), self.text())));
        }
        members
    }

    /// The earliest or the latest of some dates is a timestamp wherever a copy of one would be.
    fn text(&self) -> ValueType {
        let Aggregation { kind, parameters, .. } = self.aggregation;
        let is_own_value = matches!(&**kind, "min" | "max") && parameters["format"].is_null();
        let field = self.fields.first().filter(|_| is_own_value);
        match field.map(|field| value_type(self.mappings, &field.target)) {
            Some(ValueType::Date { copied_as, format }) if *copied_as == Timestamp => {
                ValueType::Date { copied_as, format }
            }
            _ => ValueType::String,
        }
    }

    fn term(&self) -> Members {
        let of_field = |field: &MappedField| match field.class {
            Class::Date { .. } => Timestamp,
            Class::Boolean => Long,
            Class::Integer(_) | Class::Number => FieldType::named(&field.type_name).copied_as,
            _ => ValueType::String,
        };
        let mut types = self.fields.iter().map(of_field);
        let agreed = types.next().filter(|first| types.all(|other| other == *first));
        let key = agreed.filter(|_| !self.aggregation.has_script()).unwrap_or(Unknown);
        let mut members = self.spelt(&["key"], key);
        if self.aggregation.parameters["show_term_doc_count_error"] == true {
            members.push(member("doc_count_error_upper_bound", Long));
        }
        members
    }
}
