//! Fits a lookup's `filter` to following. No I/O.
//!
//! Polls see only writes, so what the server filters must not change without one. Comparisons with
//! `now` are taken out and decided in memory. Any other clause that may change so is refused.
//!
//! A row's time cells hold what they read: its dates, and which of the clauses around them it matches.
//! Those do not depend on the time, so the server decides them, as named queries.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::date_math::{self, DateMath, Rounding};
use super::dependencies::Dependencies;
use super::row::Row;
use crate::search::live::Hit;
use crate::search::plan::{Cells, Form, Indices, Scale, one_or_many};

/// How far the clock may be set back before a copy lacks documents that have expired.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(5);
/// The milliseconds since 1970 that every type of date field takes as a bound.
const USUAL_MILLIS: RangeInclusive<i64> = 0..=9_000_000_000_000;
const DATE: Scale = Scale::Date { nanos: true };

#[derive(Default)]
pub struct FollowedFilter {
    /// Passes every document that the lookup's filter passes now, or will later.
    pub for_server: Vec<Value>,
    /// Those that the clauses name.
    pub fields: BTreeSet<String>,
    /// The clauses with `now`. A row has to meet them all.
    conditions: Vec<TimeCondition>,
    /// By their positions in a row's time cells.
    inputs: Vec<TimeInput>,
    ranges: Vec<DateRange>,
    /// The copy lacks the documents that only passed before this.
    valid_from: Timestamp,
}

#[derive(PartialEq)]
enum TimeInput {
    DateField(String),
    Query(Value),
}

enum TimeCondition {
    All(Vec<TimeCondition>),
    Any(Vec<TimeCondition>),
    Not(Box<TimeCondition>),
    /// Holds if the row has a cell for this input.
    Query {
        input: usize,
        clause: Value,
    },
    /// A position in [`FollowedFilter::ranges`].
    Range(usize),
}

#[derive(Default)]
struct DateRange {
    field: String,
    input: usize,
    lower: Option<DateBound>,
    upper: Option<DateBound>,
    /// Whether the clause also has a bound without `now`, which is a condition of its own.
    has_fixed_bound: bool,
}

struct DateBound {
    date: DateMath,
    is_included: bool,
}

/// The filter at one moment.
pub struct Moment<'a> {
    filter: &'a FollowedFilter,
    /// The points that each of the filter's ranges takes.
    spans: Vec<RangeInclusive<u128>>,
}

impl FollowedFilter {
    /// The error says why the filter cannot be followed, and what to do.
    pub fn new(clauses: &[Value], indices: &Indices) -> Result<Self, String> {
        let mut filter = Self { valid_from: Timestamp::now() - CLOCK_SLACK, ..Self::default() };
        for clause in clauses {
            let Dependencies { fields, uses_now, unstable } = Dependencies::of(clause, indices);
            if let Some(cause) = unstable {
                return Err(format!(
                    "`filter` has {cause}, whose result can change without a write; store that result in the documents"
                ));
            }
            filter.fields.extend(fields);
            if !uses_now {
                filter.for_server.push(clause.clone());
                continue;
            }
            let condition = filter.compile(clause, indices)?;
            if filter.inputs.len() > Cells::MAX_COORDINATES {
                return Err("`filter` has too many clauses beside `now`; use fewer".into());
            }
            filter.for_server.push(filter.without_now(&condition, Holds::Sometimes));
            filter.conditions.push(condition);
        }
        Ok(filter)
    }

    pub fn uses_now(&self) -> bool {
        !self.conditions.is_empty()
    }

    fn compile(&mut self, clause: &Value, indices: &Indices) -> Result<TimeCondition, String> {
        if !Dependencies::of(clause, indices).uses_now {
            let input = self.input(TimeInput::Query(clause.clone()));
            return Ok(TimeCondition::Query { input, clause: clause.clone() });
        }
        let (kind, body) =
            only_member(clause).ok_or_else(|| unsupported("a clause of two kinds"))?;
        match (kind, only_member(body)) {
            ("bool", _) => self.compile_bool(body, indices),
            ("constant_score", _) => self.compile(&body["filter"], indices),
            ("range", Some((field, Value::Object(bounds)))) => {
                self.compile_range(field, bounds, indices)
            }
            ("term", Some((field, operand))) => {
                let date = operand.get("value").unwrap_or(operand);
                let bounds = Map::from_iter(["gte", "lte"].map(|name| (name.into(), date.clone())));
                self.compile_range(field, &bounds, indices)
            }
            _ => Err(unsupported(&format!("a `{kind}` clause"))),
        }
    }

    fn compile_bool(&mut self, body: &Value, indices: &Indices) -> Result<TimeCondition, String> {
        let mut compile_all = |member: &str| -> Result<Vec<TimeCondition>, String> {
            one_or_many(&body[member]).iter().map(|clause| self.compile(clause, indices)).collect()
        };
        let mut all = compile_all("must")?;
        all.extend(compile_all("filter")?);
        let needs_a_should = match body["minimum_should_match"].to_string().trim_matches('"') {
            "null" | "0" => all.is_empty(),
            "1" => true,
            _ => return Err(unsupported("a `bool` with a `minimum_should_match` other than 1")),
        };
        if needs_a_should && !one_or_many(&body["should"]).is_empty() {
            all.push(TimeCondition::Any(compile_all("should")?));
        }
        all.extend(
            compile_all("must_not")?.into_iter().map(|inner| TimeCondition::Not(inner.into())),
        );
        Ok(TimeCondition::All(all))
    }

    fn compile_range(
        &mut self,
        field: &str,
        members: &Map<String, Value>,
        indices: &Indices,
    ) -> Result<TimeCondition, String> {
        let mut fields = indices.fields_named(field);
        if !fields.all(|field| matches!(field.form, Ok(Form::Scalar(Scale::Date { .. })))) {
            return Err(format!(
                "`filter` compares `{field}` with `now`, which takes a `date` or `date_nanos` field with doc values; compare such a field"
            ));
        }
        let zone = match members.get("time_zone").and_then(Value::as_str) {
            Some(name) => date_math::zone(name)
                .ok_or_else(|| unsupported(&format!("the time zone `{name}`")))?,
            None => TimeZone::UTC,
        };
        let input = self.input(TimeInput::DateField(field.to_owned()));
        let mut range = DateRange { field: field.to_owned(), input, ..DateRange::default() };
        let mut fixed = Map::new();
        for (name, value) in members.iter().filter(|(_, value)| !value.is_null()) {
            let (place, rounding) = match name.as_str() {
                "gte" => (&mut range.lower, Rounding::Down),
                "gt" => (&mut range.lower, Rounding::Up),
                "lte" => (&mut range.upper, Rounding::Up),
                "lt" => (&mut range.upper, Rounding::Down),
                "format" | "time_zone" | "boost" | "_name" | "relation" => {
                    fixed.insert(name.clone(), value.clone());
                    continue;
                }
                _ => return Err(unsupported(&format!("a `range` with `{name}`"))),
            };
            let Some(text) = value.as_str().filter(|text| text.starts_with("now")) else {
                fixed.insert(name.clone(), value.clone());
                range.has_fixed_bound = true;
                continue;
            };
            let date = DateMath::parse(text, zone.clone(), rounding)
                .ok_or_else(|| unsupported(&format!("the date `{text}`")))?;
            if place.replace(DateBound { date, is_included: name.ends_with('e') }).is_some() {
                return Err(unsupported("a `range` with two bounds on one side"));
            }
        }
        let mut all = vec![TimeCondition::Range(self.ranges.len())];
        if range.has_fixed_bound {
            let clause = json!({"range": {field: fixed}});
            all.push(TimeCondition::Query {
                input: self.input(TimeInput::Query(clause.clone())),
                clause,
            });
        }
        self.ranges.push(range);
        Ok(TimeCondition::All(all))
    }

    fn input(&mut self, input: TimeInput) -> usize {
        self.inputs.iter().position(|known| *known == input).unwrap_or_else(|| {
            self.inputs.push(input);
            self.inputs.len() - 1
        })
    }

    /// Keeps what has expired for good out of the copy, which might not fit otherwise.
    fn without_now(&self, condition: &TimeCondition, holds: Holds) -> Value {
        let each = |conditions: &[TimeCondition]| {
            Vec::from_iter(conditions.iter().map(|inner| self.without_now(inner, holds)))
        };
        match condition {
            TimeCondition::All(all) => json!({"bool": {"filter": each(all)}}),
            TimeCondition::Any(any) => json!({"bool": {"should": each(any)}}),
            TimeCondition::Not(inner) => {
                json!({"bool": {"must_not": self.without_now(inner, holds.opposite())}})
            }
            TimeCondition::Query { clause, .. } => clause.clone(),
            TimeCondition::Range(position) => {
                self.ranges[*position].without_now(holds, self.valid_from)
            }
        }
    }

    /// Makes a search give what [`Self::read_cells`] reads.
    pub fn ask_for_cells(&self, body: &mut Value) {
        let mut named = Vec::new();
        for (position, input) in self.inputs.iter().enumerate() {
            match input {
                TimeInput::Query(clause) => {
                    named.push(json!({"bool": {"filter": clause, "_name": query_name(position)}}));
                }
                TimeInput::DateField(name) => {
                    let field = json!({"field": name, "format": "epoch_millis"});
                    if let Value::Array(fields) = &mut body["docvalue_fields"]
                        && !fields.contains(&field)
                    {
                        fields.push(field);
                    }
                }
            }
        }
        if !named.is_empty() {
            // Beside the search's `must`, these are optional.
            body["query"]["bool"]["should"] = named.into();
        }
    }

    /// Gives a row's time cells. `None` if a value cannot be read.
    pub fn read_cells(&self, hit: &Hit<'_>) -> Option<Vec<u8>> {
        let mut cells = Vec::new();
        if !self.uses_now() {
            return Some(cells);
        }
        let fields: Value = serde_json::from_str(hit.values().fields).ok()?;
        let matched: Vec<String> = serde_json::from_str(hit.matched_queries()).ok()?;
        for (position, input) in self.inputs.iter().enumerate() {
            match input {
                TimeInput::Query(_) if matched.contains(&query_name(position)) => {
                    Cells::push(&mut cells, position, &[])?;
                }
                TimeInput::Query(_) => {}
                TimeInput::DateField(name) => {
                    for date in fields[name].as_array().into_iter().flatten() {
                        let point = DATE.point(date.as_str()?)?;
                        Cells::push(&mut cells, position, &point.to_be_bytes())?;
                    }
                }
            }
        }
        Some(cells)
    }

    /// `None` if the copy cannot answer for that time.
    pub fn at(&self, now: Timestamp) -> Option<Moment<'_>> {
        if now < self.valid_from {
            return None;
        }
        let spans = self.ranges.iter().map(|range| range.span_at(now)).collect::<Option<_>>()?;
        Some(Moment { filter: self, spans })
    }
}

/// Which documents a clause without `now` stands for.
#[derive(Clone, Copy)]
enum Holds {
    /// At least all that meet the condition at some time to come.
    Sometimes,
    /// Only such as meet it at all times to come.
    Always,
}

impl Holds {
    fn opposite(self) -> Self {
        match self {
            Self::Sometimes => Self::Always,
            Self::Always => Self::Sometimes,
        }
    }
}

impl DateRange {
    fn span_at(&self, now: Timestamp) -> Option<RangeInclusive<u128>> {
        let point = |bound: &DateBound| DATE.point(&bound.date.millis_at(now)?.to_string());
        let first = match &self.lower {
            Some(bound) => point(bound)? + u128::from(!bound.is_included),
            None => 0,
        };
        let last = match &self.upper {
            Some(bound) => point(bound)? - u128::from(!bound.is_included),
            None => u128::MAX,
        };
        Some(first..=last)
    }

    fn without_now(&self, holds: Holds, from: Timestamp) -> Value {
        let compared = |name: &str, bound: &Option<DateBound>| {
            let least = bound.as_ref()?.date.least_millis_from(from)?;
            let clause = json!({"range": {&self.field: {name: least, "format": "epoch_millis"}}});
            USUAL_MILLIS.contains(&least).then_some(clause)
        };
        match holds {
            Holds::Sometimes => compared("gte", &self.lower).unwrap_or(json!({"match_all": {}})),
            Holds::Always => compared("lt", &self.upper)
                .filter(|_| self.lower.is_none() && !self.has_fixed_bound)
                .unwrap_or(json!({"match_none": {}})),
        }
    }
}

impl Moment<'_> {
    /// `None` if only the server can tell.
    pub fn admits(&self, row: Row<'_>) -> Option<bool> {
        Some(!self.any_is(false, &self.filter.conditions, row.time_cells())?)
    }

    fn any_is(&self, wanted: bool, conditions: &[TimeCondition], cells: Cells<'_>) -> Option<bool> {
        for condition in conditions {
            if self.holds(condition, cells)? == wanted {
                return Some(true);
            }
        }
        Some(false)
    }

    fn holds(&self, condition: &TimeCondition, cells: Cells<'_>) -> Option<bool> {
        match condition {
            TimeCondition::All(all) => Some(!self.any_is(false, all, cells)?),
            TimeCondition::Any(any) => self.any_is(true, any, cells),
            TimeCondition::Not(inner) => Some(!self.holds(inner, cells)?),
            TimeCondition::Query { input, .. } => Some(cells.values(*input).next().is_some()),
            TimeCondition::Range(position) => {
                let range = &self.filter.ranges[*position];
                // One date has to meet both bounds, and the row does not say which met the fixed one.
                if range.has_fixed_bound && cells.values(range.input).count() > 1 {
                    return None;
                }
                let dates = cells.values(range.input).filter_map(|date| date.try_into().ok());
                let span = &self.spans[*position];
                Some(dates.map(u128::from_be_bytes).any(|date| span.contains(&date)))
            }
        }
    }
}

fn only_member(object: &Value) -> Option<(&str, &Value)> {
    let members = object.as_object().filter(|members| members.len() == 1)?;
    members.iter().next().map(|(name, value)| (name.as_str(), value))
}

fn query_name(input: usize) -> String {
    format!("inlay-time-{input}")
}

fn unsupported(what: &str) -> String {
    format!(
        "`filter` uses `now` with {what}; write it as a `range` with `gte`, `gt`, `lte` or `lt`, alone or in a `bool`"
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::search::plan::Mapping;

    #[test]
    fn a_clause_is_left_to_the_server_decided_in_memory_or_refused() {
        let mapping = Mapping::read(&json!({
            "properties": {"at": {"type": "date"}, "word": {"type": "keyword"}, "valid": {"type": "date_range"}},
            "runtime": {"age": {"type": "long"}},
        }));
        let indices = Indices::given("i".into(), BTreeMap::from([("i".into(), mapping.into())]));
        let outcome =
            |clause: Value| match FollowedFilter::new(std::slice::from_ref(&clause), &indices) {
                Ok(filter) if filter.for_server == [clause] => "on the server".to_owned(),
                Ok(_) => "in memory".to_owned(),
                Err(reason) => reason,
            };
        let past = json!({"range": {"at": {"lt": "now"}}});
        for (clause, expected) in [
            (json!({"term": {"word": "now"}}), "on the server"),
            (json!({"range": {"at": {"lt": "2030-01-01"}}}), "on the server"),
            (json!({"terms": {"word": ["a"], "boost": 2}}), "on the server"),
            (json!({"bool": {"must_not": past}}), "in memory"),
            (json!({"term": {"at": "now/d"}}), "in memory"),
            (json!({"range": {"valid": {"gte": "now"}}}), "`valid`"),
            (json!({"query_string": {"query": "at:[* TO now]"}}), "`query_string`"),
            (json!({"nested": {"path": "p", "query": past}}), "`nested`"),
            (
                json!({"bool": {"should": [past, past], "minimum_should_match": 2}}),
                "`minimum_should_match`",
            ),
            (json!({"bool": {"filter": [{"script": {}}]}}), "a `script` clause"),
            (
                json!({"terms": {"word": {"index": "a", "id": "1", "path": "p"}}}),
                "a `terms` lookup",
            ),
            (json!({"has_child": {}}), "a `has_child` clause"),
            (json!({"range": {"age": {"lt": 3}}}), "the runtime field `age`"),
        ] {
            let found = outcome(clause.clone());
            assert!(found.contains(expected), "{clause}: {found}");
        }
    }
}
