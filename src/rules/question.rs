//! Reads what a record, or each of its elements, asks of a lookup.

use super::{Coordinate, Key, KeyBuf, Lookup, Part, Takes};
use crate::config::Op;
use crate::record::json::{self, Json, Location, Shape};
use crate::record::path::{Cursor, RecordPath, Scope, Value};
use crate::record::{Kind, Rejection, RespeltKind};

/// `K` is the key, or what stands for it: its number, and later its answer.
pub enum Question<K> {
    Key(K),
    NoKey,
    Skipped,
    Error(Box<Rejection>),
}

impl<K> Question<K> {
    pub fn map<L>(self, convert: impl FnOnce(K) -> L) -> Question<L> {
        match self {
            Self::Key(key) => Question::Key(convert(key)),
            Self::NoKey => Question::NoKey,
            Self::Skipped => Question::Skipped,
            Self::Error(error) => Question::Error(error),
        }
    }
}

impl Lookup {
    /// Calls `found` with the location and the question of the record, or of each of its elements.
    /// `scratch` is reused for the keys, most of which the caller has seen before.
    pub fn read_questions<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        scratch: &mut KeyBuf,
        mut found: impl FnMut(Location, Question<Key<'_>>),
    ) {
        let mut visit = |at: &Cursor<'_, 'a>| {
            scratch.clear();
            let question = match self.read_key(at, scope, scratch) {
                Ok(question) => question.map(|()| scratch.as_key()),
                Err(error) => Question::Error(error.into()),
            };
            found(at.location(), question);
        };
        if let Err(error) = self.for_each_place(record, scope, &mut visit) {
            found(Location::new(), Question::Error(error.into()));
        }
    }

    /// Visits the record, or with `each` the elements that it selects.
    pub fn for_each_place<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        visit: &mut impl FnMut(&Cursor<'_, 'a>),
    ) -> Result<(), Rejection> {
        let root = Cursor::root(record);
        match &self.each {
            Some(each) => each.for_each_element(&root, scope, self.takes_scalars, visit)?,
            None => visit(&root),
        }
        Ok(())
    }

    fn read_key<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        key: &mut KeyBuf,
    ) -> Result<Question<()>, Rejection> {
        for condition in &self.when {
            if !condition.holds(at, scope)? {
                return Ok(Question::Skipped);
            }
        }
        // A missing value outranks a bad one, so the order of coordinates does not matter.
        let mut first_error = None;
        let mut goes_on = |pushed: Result<bool, Rejection>| {
            pushed.unwrap_or_else(|error| {
                first_error.get_or_insert(error);
                true
            })
        };
        if !self.coordinates.iter().all(|coordinate| goes_on(coordinate.push_part(at, scope, key)))
            || !self.routing.iter().all(|routing| goes_on(push_routing(routing, at, scope, key)))
        {
            return Ok(Question::NoKey);
        }
        if let Some(error) = first_error {
            return Err(error);
        }
        if let Some(query) = &self.query {
            let parts = Vec::from_iter(key.as_key().parts());
            if parts.contains(&Part::ABSENT) && !query.keeps_a_value(&parts) {
                return Ok(Question::NoKey);
            }
        }
        Ok(Question::Key(()))
    }

    /// The key with `42.0` spelt `42`, if it has such a number where a value is compared whole.
    pub fn with_plain_numbers(&self, key: Key<'_>) -> Option<KeyBuf> {
        key.parts().find_map(Part::plain_number)?;
        let mut respelt = KeyBuf::default();
        for (position, part) in key.parts().enumerate() {
            // The part after the coordinates is the routing value.
            let is_compared_whole = self.coordinates.get(position).is_none_or(|coordinate| {
                matches!(coordinate.op, Op::Literal | Op::Words | Op::Text)
                    && coordinate.takes() != Some(Takes::Parameter)
            });
            match part.plain_number() {
                Some(plain) if is_compared_whole => respelt.push(Part::Number(&plain)),
                _ => respelt.push(part),
            }
        }
        (respelt.as_key() != key).then_some(respelt)
    }
}

/// Returns whether the record has a routing value.
fn push_routing<'a>(
    routing: &RecordPath,
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
    key: &mut KeyBuf,
) -> Result<bool, Rejection> {
    let Some(text) = routing.single_text(at, scope)? else { return Ok(false) };
    if text.is_empty() || text.contains(',') {
        let message = "the search cluster would read an empty routing value, or one with a comma, as several shards";
        return Err(routing.annotate(Kind::BadKey.because(message)));
    }
    // Only a number is asked again in its plain spelling.
    let is_respelt = Part::Number(&text).plain_number().is_some()
        && routing.evaluate(at, scope)?.iter().all(|value| value.shape() == Shape::Number);
    key.push(if is_respelt { Part::Number(&text) } else { Part::Text(&text) });
    Ok(true)
}

impl Coordinate {
    /// Returns whether the record has a value for it, or needs none.
    fn push_part<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        key: &mut KeyBuf,
    ) -> Result<bool, Rejection> {
        if let Some(part) = self.plain_part(at, scope) {
            key.push(part);
            return Ok(true);
        }
        self.push_evaluated(at, scope, key)
    }

    /// Most keys are a member's string or number, which needs no evaluating and no checks.
    fn plain_part<'a>(&self, at: &Cursor<'_, 'a>, scope: &Scope<'a>) -> Option<Part<'a>> {
        (self.op != Op::Any && self.place_in_query.is_none()).then_some(())?;
        let text = self.path.member_text(at, scope)?;
        match Shape::of(text) {
            Shape::Number => Some(Part::Number(text)),
            Shape::String if !json::has_escape(text) && !scope.has_stored_times() => {
                Some(Part::Text(&text[1..text.len() - 1]))
            }
            _ => None,
        }
    }

    fn push_evaluated<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        key: &mut KeyBuf,
    ) -> Result<bool, Rejection> {
        let mut values = self.path.evaluate(at, scope)?;
        if self.op == Op::Any {
            values = scope.flatten(values)?;
        }
        if values.is_empty() {
            key.push(Part::ABSENT);
            return Ok(self.place_in_query.as_ref().is_some_and(|place| place.is_optional));
        }
        // A count suits a date field of any format, but only where its unit is known.
        for value in &mut values {
            if let Some(time) = scope.stored_time(value)
                && (self.unit.is_some() || time.kind == RespeltKind::EpochMillis)
            {
                *value = scope.counted(value.clone());
            }
        }
        self.push_values(&values, key).map_err(|error| self.path.annotate(error))?;
        Ok(true)
    }

    fn push_values(&self, values: &[Value<'_>], key: &mut KeyBuf) -> Result<(), Rejection> {
        let needed = match self.takes() {
            Some(Takes::Vector) => Some(Shape::Array),
            Some(Takes::Document | Takes::Parameters) => Some(Shape::Object),
            _ => None,
        };
        if let Some(needed) = needed
            && let Some(other) = values.iter().find(|value| value.shape() != needed)
        {
            let found = other.shape();
            return Err(Kind::BadKey.because(format!("found {found} where {needed} is needed")));
        }
        let takes_scalars = !matches!(self.op, Op::Intersects | Op::Near)
            && matches!(self.takes(), None | Some(Takes::Scalar | Takes::Text));
        if takes_scalars && let Some(container) = values.iter().find(|value| value.is_container()) {
            let is_list = container.shape() == Shape::Array
                && self.op != Op::Any
                && self.place_in_query.is_none();
            let fix = if is_list {
                "for a list of keys use `op: any`"
            } else {
                "select a value inside it"
            };
            let found = container.shape();
            return Err(
                Kind::BadKey.because(format!("found {found}, which cannot be a lookup key; {fix}"))
            );
        }
        if self.op == Op::Any {
            let mut list = String::new();
            for value in values {
                list.push(if list.is_empty() { '[' } else { ',' });
                value.write_canonical(&mut list)?;
            }
            list.push(']');
            key.push(Part::Json(&list));
            return Ok(());
        }
        let [value] = values else {
            let fix = match self.place_in_query {
                Some(_) => "select one",
                None => "to match any of them use `op: any`",
            };
            return Err(Kind::BadKey.because(format!("found {} values; {fix}", values.len())));
        };
        key.push(Part::new(value.shape(), &value.text()?));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::record::Envelope;
    use crate::record::json::tests::{objects, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_plain_part_is_the_one_that_evaluating_gives(text in objects()) {
            let coordinates = ["/a => k", "./b => l", "/c/a => m"];
            let lookup = json!([{"name": "a", "index": "i", "coordinates": coordinates, "outcome": "/o"}]);
            let record = Json::parse(&text).unwrap();
            let (at, scope) = (Cursor::root(&record), Scope::new(Envelope::default(), 0, 1 << 20));
            for coordinate in &crate::rules::compiled(lookup)[0].coordinates {
                let (mut plain, mut evaluated) = (KeyBuf::default(), KeyBuf::default());
                prop_assert_eq!(
                    coordinate.push_part(&at, &scope, &mut plain),
                    coordinate.push_evaluated(&at, &scope, &mut evaluated)
                );
                prop_assert_eq!(plain, evaluated);
            }
        }
    }
}
