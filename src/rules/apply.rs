//! Writes what a lookup found into a record, and says where the record goes.

use super::{Answer, Asked, Lookup};
use crate::config::{OnError, OnMiss};
use crate::record::json::Json;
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

/// What came of asking, for a record or one of its elements.
pub type Finding<'a> = Asked<&'a Answer>;

pub struct Effect {
    pub outcome: Outcome,
    pub route: Route,
    /// Always given for a dead letter, and also for an error that the record survives.
    pub error: Option<Box<Rejection>>,
}

impl Lookup {
    /// Applies `finding` to the object at `location` in `record`.
    pub fn apply<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        finding: Finding<'a>,
    ) -> Effect {
        // A rejected record is passed on as it came, so only `keep` has writes to undo.
        let before = (self.on_error == OnError::Keep)
            .then(|| (record.is_edited(), record.at(location).clone()));
        let error = match self.write(record, location, finding) {
            Ok(outcome) => return self.effect_of(outcome),
            Err(error) => Some(error.by_lookup(&self.name).into()),
        };
        let Some((was_edited, object)) = before else {
            return Effect { outcome: Outcome::Error, route: Route::DeadLetter, error };
        };
        record.restore(location, object, was_edited);
        // An error of `each` itself belongs to no element, and an outcome that conflicts has no place.
        if self.each.is_none() || !location.is_empty() {
            let _ = self.write_outcome(record, location, Outcome::Error);
        }
        Effect { outcome: Outcome::Error, route: Route::Output, error }
    }

    fn write<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        finding: Finding<'a>,
    ) -> Result<Outcome, Rejection> {
        let (outcome, values) = match finding {
            Asked::Key(Answer::Hit(values)) => (Outcome::Hit, &values[..]),
            Asked::Key(Answer::Miss) => (Outcome::Miss, &[][..]),
            Asked::NoKey => (Outcome::NoKey, &[][..]),
            Asked::Skipped => return self.write_outcome(record, location, Outcome::Skipped),
            Asked::Key(Answer::Error(error)) => return Err(Rejection::clone(error)),
            Asked::Error(error) => return Err(*error),
        };
        if outcome != Outcome::Hit && matches!(self.on_miss, OnMiss::Drop | OnMiss::DeadLetter) {
            return Ok(outcome);
        }
        for (position, copy) in self.copies.iter().enumerate() {
            match (values.get(position), &copy.default) {
                (Some(Some(value)), _) => copy.to.write(record, location, value, copy.overwrite)?,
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

    fn effect_of(&self, outcome: Outcome) -> Effect {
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
        Effect { outcome, route, error }
    }
}
