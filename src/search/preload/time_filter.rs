//! The clauses of a followed filter that compare with `now`, decided in memory when a key is asked. No I/O.
//!
//! A row's time cells hold what they read: its dates, and which of the clauses around them it matches.
//! Those do not depend on the time, so the server decides them, as named queries.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::date_math::{self, DateMath, Rounding};
use super::filter::uses_now;
use super::row::Row;
use crate::search::live::Hit;
use crate::search::plan::{Cells, Field, Form, Indices, Scale, one_or_many};

/// How far the clock may be set back before a copy lacks documents that have expired.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(5);
/// The milliseconds since 1970 that every type of date field takes as a bound.
const USUAL_MILLIS: RangeInclusive<i64> = 0..=9_000_000_000_000;
const DATE: Scale = Scale::Date { nanos: true };

pub struct TimeFilter {
    /// A row has to meet them all.
    conditions: Vec<Condition>,
    /// By their positions in a row's time cells.
    inputs: Vec<Input>,
    ranges: Vec<DateRange>,
    /// The copy lacks the documents that only passed before this.
    valid_from: Timestamp,
}

#[derive(PartialEq)]
enum Input {
    DateField(String),
    Query(Value),
}

enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Holds if the row has a cell for this input.
    Query {
        input: usize,
        clause: Value,
    },
    /// A position in [`TimeFilter::ranges`].
    Range(usize),
}

struct DateRange {
    field: String,
    input: usize,
    lower: Option<Bound>,
    upper: Option<Bound>,
    /// Whether the clause also has a bound without `now`, which is a condition of its own.
    has_fixed_bound: bool,
}

struct Bound {
    date: DateMath,
    is_included: bool,
}

/// The filter at one moment.
pub struct Moment<'a> {
    filter: &'a TimeFilter,
    /// The points that each of the filter's ranges takes.
    spans: Vec<RangeInclusive<u128>>,
}

impl TimeFilter {
    pub fn new() -> Self {
        let valid_from = Timestamp::now() - CLOCK_SLACK;
        Self { conditions: Vec::new(), inputs: Vec::new(), ranges: Vec::new(), valid_from }
    }

    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    /// Gives a clause without `now`, which passes every document that `clause` will ever pass.
    pub fn add(&mut self, clause: &Value, indices: &Indices) -> Result<Value, String> {
        let condition = self.compile(clause, indices)?;
        if self.inputs.len() > Cells::MAX_COORDINATES {
            return Err("`filter` has too many clauses beside `now`; use fewer".into());
        }
        let for_server = self.without_now(&condition, Holds::Sometimes);
        self.conditions.push(condition);
        Ok(for_server)
    }

    fn compile(&mut self, clause: &Value, indices: &Indices) -> Result<Condition, String> {
        if !uses_now(clause, indices) {
            let input = self.input(Input::Query(clause.clone()));
            return Ok(Condition::Query { input, clause: clause.clone() });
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

    fn compile_bool(&mut self, body: &Value, indices: &Indices) -> Result<Condition, String> {
        let mut compile_all = |member: &str| -> Result<Vec<Condition>, String> {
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
            all.push(Condition::Any(compile_all("should")?));
        }
        all.extend(compile_all("must_not")?.into_iter().map(|inner| Condition::Not(inner.into())));
        Ok(Condition::All(all))
    }

    fn compile_range(
        &mut self,
        field: &str,
        members: &Map<String, Value>,
        indices: &Indices,
    ) -> Result<Condition, String> {
        let mut fields =
            indices.open.values().filter_map(|mapping| Field::find(mapping, field, false));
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
        let input = self.input(Input::DateField(field.to_owned()));
        let mut range = DateRange {
            field: field.to_owned(),
            input,
            lower: None,
            upper: None,
            has_fixed_bound: false,
        };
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
            if place.replace(Bound { date, is_included: name.ends_with('e') }).is_some() {
                return Err(unsupported("a `range` with two bounds on one side"));
            }
        }
        let mut all = vec![Condition::Range(self.ranges.len())];
        if range.has_fixed_bound {
            let clause = json!({"range": {field: fixed}});
            all.push(Condition::Query { input: self.input(Input::Query(clause.clone())), clause });
        }
        self.ranges.push(range);
        Ok(Condition::All(all))
    }

    fn input(&mut self, input: Input) -> usize {
        self.inputs.iter().position(|known| *known == input).unwrap_or_else(|| {
            self.inputs.push(input);
            self.inputs.len() - 1
        })
    }

    /// Keeps what has expired for good out of the copy, which might not fit otherwise.
    fn without_now(&self, condition: &Condition, holds: Holds) -> Value {
        let each = |conditions: &[Condition]| {
            Vec::from_iter(conditions.iter().map(|inner| self.without_now(inner, holds)))
        };
        match condition {
            Condition::All(all) => json!({"bool": {"filter": each(all)}}),
            Condition::Any(any) => json!({"bool": {"should": each(any)}}),
            Condition::Not(inner) => {
                json!({"bool": {"must_not": self.without_now(inner, holds.opposite())}})
            }
            Condition::Query { clause, .. } => clause.clone(),
            Condition::Range(position) => {
                self.ranges[*position].without_now(holds, self.valid_from)
            }
        }
    }

    /// Makes a search give what [`Self::read_cells`] reads.
    pub fn ask_for_cells(&self, body: &mut Value) {
        let mut named = Vec::new();
        for (position, input) in self.inputs.iter().enumerate() {
            match input {
                Input::Query(clause) => {
                    named.push(json!({"bool": {"filter": clause, "_name": query_name(position)}}));
                }
                Input::DateField(name) => {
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
        if self.is_empty() {
            return Some(cells);
        }
        let fields: Value = serde_json::from_str(hit.values().fields).ok()?;
        let matched: Vec<String> = serde_json::from_str(hit.matched_queries()).ok()?;
        for (position, input) in self.inputs.iter().enumerate() {
            match input {
                Input::Query(_) if matched.contains(&query_name(position)) => {
                    Cells::push(&mut cells, position, &[])?;
                }
                Input::Query(_) => {}
                Input::DateField(name) => {
                    for date in fields[name].as_array().into_iter().flatten() {
                        Cells::push(
                            &mut cells,
                            position,
                            &DATE.point(date.as_str()?)?.to_be_bytes(),
                        )?;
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
        let point = |bound: &Bound| DATE.point(&bound.date.millis_at(now)?.to_string());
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
        let compared = |name: &str, bound: &Option<Bound>| {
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
    pub fn admits(&self, row: &Row) -> Option<bool> {
        self.all_hold(&self.filter.conditions, row.time_cells())
    }

    fn all_hold(&self, conditions: &[Condition], cells: Cells<'_>) -> Option<bool> {
        for condition in conditions {
            if !self.holds(condition, cells)? {
                return Some(false);
            }
        }
        Some(true)
    }

    fn holds(&self, condition: &Condition, cells: Cells<'_>) -> Option<bool> {
        match condition {
            Condition::All(all) => self.all_hold(all, cells),
            Condition::Any(any) => {
                for inner in any {
                    if self.holds(inner, cells)? {
                        return Some(true);
                    }
                }
                Some(false)
            }
            Condition::Not(inner) => Some(!self.holds(inner, cells)?),
            Condition::Query { input, .. } => Some(cells.values(*input).next().is_some()),
            Condition::Range(position) => {
                let range = &self.filter.ranges[*position];
                // One date has to meet both bounds, and the row does not say which met the fixed one.
                if range.has_fixed_bound && cells.values(range.input).count() > 1 {
                    return None;
                }
                let dates = cells.values(range.input).filter_map(|date| date.try_into().ok());
                Some(
                    dates
                        .map(u128::from_be_bytes)
                        .any(|date| self.spans[*position].contains(&date)),
                )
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
