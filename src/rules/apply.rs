//! Writes what a lookup found into a record, and says where the record goes.

use indexmap::IndexSet;

use super::{Answer, Copied, CopyRule, Lookup, PerHit, Question};
use crate::config::{OnError, OnMiss};
use crate::record::json::{Json, Shape};
use crate::record::path::{Overwrite, Target, WriteMode};
use crate::record::{Kind, Rejection, named_enum};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Hit,
    Miss,
    NoKey,
    Skipped,
    Error,
}

impl Outcome {
    pub const ALL: [Self; 5] = [Self::Hit, Self::Miss, Self::NoKey, Self::Skipped, Self::Error];

    pub fn json(self) -> &'static str {
        match self {
            Self::Hit => r#""hit""#,
            Self::Miss => r#""miss""#,
            Self::NoKey => r#""no_key""#,
            Self::Skipped => r#""skipped""#,
            Self::Error => r#""error""#,
        }
    }

    pub fn name(self) -> &'static str {
        self.json().trim_matches('"')
    }
}

named_enum!(Route {
    Output => "output",
    Unmatched => "unmatched",
    DeadLetter => "dead_letter",
    Dropped => "dropped",
});

/// Judges a value by the schema that its record will be written under. It is given the position of
/// the write among the job's, and its target.
pub type Fits<'f> = &'f dyn Fn(usize, &Target, &str) -> Result<(), Rejection>;

/// What a record's format means for a write.
#[derive(Clone, Copy)]
pub struct Constraints<'f> {
    /// `None` if any value fits anywhere.
    pub fits: Option<Fits<'f>>,
    /// Whether a member that is absent stands for a null, as in Protobuf.
    pub omits_nulls: bool,
}

/// What a lookup did to a record, or to one of its elements.
pub struct LookupResult {
    pub outcome: Outcome,
    pub route: Route,
    /// Always given for a dead letter, and also for an error that the record survives.
    pub error: Option<Box<Rejection>>,
}

impl Lookup {
    /// Applies an answered question to the value at `location` in `record`.
    pub fn apply<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        question: Question<&'a Answer>,
        constraints: Constraints<'_>,
    ) -> LookupResult {
        // A rejected record is passed on as it came, so only `keep` has writes to undo.
        let before = (self.on_error == OnError::Keep)
            .then(|| (record.is_edited(), record.at(location).clone()));
        let failed = |route, error: Rejection| LookupResult {
            outcome: Outcome::Error,
            route,
            error: Some(error.by_lookup(&self.name).into()),
        };
        let mut applied = match (self.write(record, location, question, constraints), before) {
            (Ok(outcome), _) => self.route(outcome),
            (Err(error), None) => failed(Route::DeadLetter, error),
            (Err(error), Some((was_edited, object))) => {
                record.restore(location, object, was_edited);
                // An error of `each` itself belongs to no element, and an outcome that conflicts has no place.
                if self.each.is_none() || !location.is_empty() {
                    let _ = self.write_outcome(record, location, Outcome::Error, constraints);
                }
                failed(Route::Output, error)
            }
        };
        if let Some(each) = &self.each {
            applied.error =
                applied.error.map(|error| each.in_element(record, location, *error).into());
        }
        applied
    }

    pub(super) fn keep_nulls_on_the_way_to_its_key(&mut self) {
        for target in self.copies.iter_mut().map(|copy| &mut copy.to).chain(&mut self.outcome) {
            for key in self.coordinates.iter().map(|coordinate| &coordinate.path) {
                target.keep_nulls_on_the_way_to(key, self.each.is_some());
            }
        }
    }

    /// The most memory that applying this question can add to an opened record.
    pub fn cost_of_applying(&self, question: &Question<&Answer>) -> usize {
        let mut cost = self.cost_of_writing;
        let opens = |copy: &CopyRule| {
            copy.to.is_whole_object() || copy.mode != WriteMode::Replace || copy.per_hit.is_some()
        };
        if let Question::Key(answer) = question
            && let Some(copied) = answer.copied()
            && self.copies.iter().any(opens)
        {
            for (copy, value) in self.copies.iter().zip(copied.values()) {
                let value = value.unwrap_or_default();
                cost += match &copy.per_hit {
                    Some(PerHit { member, .. }) => member.cost_in_each_element(value),
                    None => copy.to.cost_of_opening(value, copy.mode),
                };
            }
        }
        cost
    }

    fn write<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        question: Question<&'a Answer>,
        constraints: Constraints<'_>,
    ) -> Result<Outcome, Rejection> {
        let (outcome, copied) = match question {
            Question::Key(Answer::Hit(copied)) => (Outcome::Hit, Some(copied)),
            Question::Key(Answer::Miss(copied)) => (Outcome::Miss, copied.as_ref()),
            Question::NoKey => (Outcome::NoKey, None),
            Question::Skipped => {
                return self.write_outcome(record, location, Outcome::Skipped, constraints);
            }
            Question::Key(Answer::Error(error)) => return Err(Rejection::clone(error)),
            Question::Error(error) => return Err(*error),
        };
        if outcome != Outcome::Hit && matches!(self.on_miss, OnMiss::Drop | OnMiss::DeadLetter) {
            return Ok(outcome);
        }
        // Only the element can be restored, so writes outside it come last, once they cannot fail.
        let mut to_record = Vec::new();
        let mut values = copied.map(Copied::values);
        for (copy, write) in self.copies.iter().zip(self.first_write..) {
            let (value, overwrite) =
                match (values.as_mut().and_then(Iterator::next).flatten(), &copy.default) {
                    (Some(value), _) => (value, copy.overwrite),
                    (None, Some(default)) if copy.per_hit.is_none() => {
                        (default.as_str(), Overwrite::OnlyNull)
                    }
                    (None, _) => continue,
                };
            let base = record.at(if self.appends_to_record(copy) { &[] } else { location });
            if copy.to.meets_kept_null(base, constraints.omits_nulls) {
                continue;
            }
            if let Some(per_hit) = &copy.per_hit {
                let values = Json::trusted(value);
                let values =
                    Vec::from_iter(values.children().iter().map(|it| it.value.original_text()));
                if let Some(fits) = constraints.fits {
                    values.iter().try_for_each(|value| fits(write, &per_hit.member, value))?;
                }
                let object = record.at_mut(location);
                if per_hit.starts_array {
                    copy.to.write_nulls(object, values.len())?;
                }
                copy.to.write_to_elements(object, &per_hit.member, &values)?;
                continue;
            }
            if let Some(fits) = constraints.fits {
                let is_kept = overwrite == Overwrite::OnlyNull
                    && copy.to.find(base)?.is_some_and(|present| present.shape() != Shape::Null);
                if !is_kept {
                    fits(write, &copy.to, value)?;
                }
            }
            if self.appends_to_record(copy) {
                to_record.push((copy, value, overwrite));
            } else {
                copy.to.write(record, location, value, copy.mode, overwrite)?;
            }
        }
        self.write_outcome(record, location, outcome, constraints)?;
        for (copy, value, _) in &to_record {
            copy.to.check_append(record, value)?;
        }
        for (copy, value, overwrite) in to_record {
            debug_assert!(copy.mode == WriteMode::Append, "nothing else may leave an element");
            copy.to.write(record, &[], value, WriteMode::Append, overwrite)?;
        }
        Ok(outcome)
    }

    /// Whether the copy leaves the element under `each`.
    pub fn appends_to_record(&self, copy: &CopyRule) -> bool {
        self.each.is_some() && copy.to.is_absolute()
    }

    fn write_outcome<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        outcome: Outcome,
        constraints: Constraints<'_>,
    ) -> Result<Outcome, Rejection> {
        if let Some(target) = &self.outcome
            && !target.meets_kept_null(record.at(location), constraints.omits_nulls)
        {
            if let Some(fits) = constraints.fits {
                fits(self.first_write + self.copies.len(), target, outcome.json())?;
            }
            let value = outcome.json();
            target.write(record, location, value, WriteMode::Replace, Overwrite::Always)?;
        }
        Ok(outcome)
    }

    /// For a message, as in "`/a` or `/b`". A path that several coordinates read is named once.
    pub fn any_key_path(&self) -> String {
        let paths = self.coordinates.iter().map(|it| &it.path).chain(&self.routing);
        let distinct = IndexSet::<String>::from_iter(paths.map(|path| format!("`{path}`")));
        Vec::from_iter(distinct).join(" or ")
    }

    fn route(&self, outcome: Outcome) -> LookupResult {
        let route = match self.on_miss {
            _ if !matches!(outcome, Outcome::Miss | Outcome::NoKey) => Route::Output,
            OnMiss::Keep => Route::Output,
            OnMiss::Unmatched => Route::Unmatched,
            OnMiss::Drop => Route::Dropped,
            OnMiss::DeadLetter => Route::DeadLetter,
        };
        let error = (route == Route::DeadLetter).then(|| {
            let reason = if outcome == Outcome::Miss {
                "no document matches".to_owned()
            } else {
                format!("there is no value for {}", self.any_key_path())
            };
            let message = format!("{reason}, and `on_miss` is `dead_letter`");
            Kind::Miss.because(message).by_lookup(&self.name).into()
        });
        LookupResult { outcome, route, error }
    }
}
