//! Writes what a lookup found into a record, and says where the record goes.

use super::{Answer, Copied, Lookup, Question};
use crate::config::{OnError, OnMiss};
use crate::record::json::{self, Json};
use crate::record::path::Overwrite;
use crate::record::{Kind, Rejection};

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

    fn json(self) -> &'static str {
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Output,
    Unmatched,
    DeadLetter,
    Dropped,
}

impl Route {
    pub const ALL: [Self; 4] = [Self::Output, Self::Unmatched, Self::DeadLetter, Self::Dropped];

    pub fn name(self) -> &'static str {
        match self {
            Self::Output => "output",
            Self::Unmatched => "unmatched",
            Self::DeadLetter => "dead_letter",
            Self::Dropped => "dropped",
        }
    }
}

/// What a lookup did to a record, or to one of its elements.
pub struct Applied {
    pub outcome: Outcome,
    pub route: Route,
    /// Always given for a dead letter, and also for an error that the record survives.
    pub error: Option<Box<Rejection>>,
}

impl Lookup {
    /// Applies an answered question to the object at `location` in `record`.
    pub fn apply<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        question: Question<&'a Answer>,
    ) -> Applied {
        // A rejected record is passed on as it came, so only `keep` has writes to undo.
        let before = (self.on_error == OnError::Keep)
            .then(|| (record.is_edited(), record.at(location).clone()));
        let error = match self.write(record, location, question) {
            Ok(outcome) => return self.route(outcome),
            Err(error) => Some(error.by_lookup(&self.name).into()),
        };
        let Some((was_edited, object)) = before else {
            return Applied { outcome: Outcome::Error, route: Route::DeadLetter, error };
        };
        record.restore(location, object, was_edited);
        // An error of `each` itself belongs to no element, and an outcome that conflicts has no place.
        if self.each.is_none() || !location.is_empty() {
            let _ = self.write_outcome(record, location, Outcome::Error);
        }
        Applied { outcome: Outcome::Error, route: Route::Output, error }
    }

    /// The most memory that applying this question can add to an opened record.
    pub fn cost_of_applying(&self, question: &Question<&Answer>) -> usize {
        let mut cost = self.cost_of_writing;
        if let Question::Key(Answer::Hit(copied)) = question
            && self.copies.iter().any(|copy| copy.to.is_whole_object())
        {
            cost += json::most_to_open(copied.size());
        }
        cost
    }

    fn write<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        question: Question<&'a Answer>,
    ) -> Result<Outcome, Rejection> {
        let (outcome, copied) = match question {
            Question::Key(Answer::Hit(copied)) => (Outcome::Hit, Some(copied)),
            Question::Key(Answer::Miss) => (Outcome::Miss, None),
            Question::NoKey => (Outcome::NoKey, None),
            Question::Skipped => return self.write_outcome(record, location, Outcome::Skipped),
            Question::Key(Answer::Error(error)) => return Err(Rejection::clone(error)),
            Question::Error(error) => return Err(*error),
        };
        if outcome != Outcome::Hit && matches!(self.on_miss, OnMiss::Drop | OnMiss::DeadLetter) {
            return Ok(outcome);
        }
        let mut values = copied.map(Copied::values);
        for copy in &self.copies {
            match (values.as_mut().and_then(Iterator::next).flatten(), &copy.default) {
                (Some(value), _) => copy.to.write(record, location, value, copy.overwrite)?,
                (_, Some(default)) => {
                    copy.to.write(record, location, default, Overwrite::OnlyNull)?
                }
                _ => {}
            }
        }
        self.write_outcome(record, location, outcome)
    }

    fn write_outcome<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        outcome: Outcome,
    ) -> Result<Outcome, Rejection> {
        if let Some(target) = &self.outcome {
            target.write(record, location, outcome.json(), Overwrite::Always)?;
        }
        Ok(outcome)
    }

    fn route(&self, outcome: Outcome) -> Applied {
        let route = match self.on_miss {
            _ if !matches!(outcome, Outcome::Miss | Outcome::NoKey) => Route::Output,
            OnMiss::Keep => Route::Output,
            OnMiss::Unmatched => Route::Unmatched,
            OnMiss::Drop => Route::Dropped,
            OnMiss::DeadLetter => Route::DeadLetter,
        };
        let error = (route == Route::DeadLetter).then(|| {
            let reason = if outcome == Outcome::Miss {
                "no document matches"
            } else {
                "the record has no key"
            };
            Kind::Miss
                .because(format!("{reason}, and `on_miss` is `dead_letter`"))
                .by_lookup(&self.name)
                .into()
        });
        Applied { outcome, route, error }
    }
}
