//! The shortcut for a job that writes only new members, and reads none of them.
//!
//! What such a job writes never has to be put into the opened record. It is kept in a list, and
//! written after the record as a [`Tail`]. Whatever is unusual about a record or an answer gives
//! `None` here, and takes the general way.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::output::Removals;
use super::{Answer, Copied, Labels, Lookup, Outcome, Output, Question, Rules};
use crate::config::OnMiss;
use crate::record::Tail;
use crate::record::json::{Json, Shape};
use crate::record::path::{Cursor, Scope, WriteMode};

pub struct Shortcut {
    pub tail: Tail,
}

/// What `output` comes to for a record that takes the shortcut.
pub struct Shaping<'a> {
    /// For each entry of `set`, its value as JSON.
    pub values: SmallVec<[Option<Cow<'a, str>>; 4]>,
    pub labels: Labels,
    pub removals: Removals,
}

impl Shortcut {
    pub fn of(rules: &Rules) -> Option<Self> {
        let set = rules.output.as_ref().map_or(&[][..], |output| &output.set);
        let only_replaces = rules.lookups.iter().all(|lookup| lookup.only_replaces())
            && set.iter().all(|rule| rule.each.is_none() && rule.mode == WriteMode::Replace);
        only_replaces.then_some(())?;

        let mut tail = Tail::default();
        let targets = rules.lookups.iter().flat_map(|lookup| lookup.targets());
        for (write, target) in targets.chain(set.iter().map(|rule| &rule.to)).enumerate() {
            tail.push(&target.members()?, write)?;
        }
        for place in rules.places_read() {
            tail.member(place.top_member()?).is_none().then_some(())?;
        }
        Some(Self { tail })
    }

    /// Whether all members of the tail are new to the record.
    pub fn suits(&self, record: &Json<'_>) -> bool {
        record.shape() == Shape::Object
            && self.tail.members.iter().all(|(name, _)| record.find_member(name).is_none())
    }
}

impl Lookup {
    /// Whether it writes once for a record, and each value just as it is.
    fn only_replaces(&self) -> bool {
        self.each.is_none()
            && self.outcome_slot.is_none()
            && self
                .copies
                .iter()
                .all(|copy| copy.mode == WriteMode::Replace && copy.per_hit.is_none())
    }

    /// Adds a value to `written` for each of [`Self::targets`], unless the record is to be routed.
    pub fn list_writes<'a>(
        &'a self,
        question: Question<&'a Answer>,
        written: &mut Vec<Option<&'a str>>,
    ) -> Option<Outcome> {
        let (outcome, mut values) = match question {
            Question::Key(Answer::Hit(copied)) => (Outcome::Hit, Some(copied.values())),
            Question::Skipped => (Outcome::Skipped, None),
            _ if self.on_miss != OnMiss::Keep => return None,
            Question::Key(Answer::Miss(copied)) => {
                (Outcome::Miss, copied.as_ref().map(Copied::values))
            }
            Question::NoKey => (Outcome::NoKey, None),
            Question::Key(Answer::Error(_)) | Question::Error(_) => return None,
        };
        for copy in &self.copies {
            let value = values.as_mut().and_then(Iterator::next).flatten();
            let default = copy.default.as_deref().filter(|_| outcome != Outcome::Skipped);
            written.push(value.or(default));
        }
        written.extend(self.outcome.as_ref().map(|_| Some(outcome.json())));
        Some(outcome)
    }
}

impl Output {
    /// `None` for any error, which the general way then names.
    pub fn foresee<'a>(&self, record: &Json<'a>, scope: &Scope<'a>) -> Option<Shaping<'a>> {
        let mut values = SmallVec::new();
        for rule in &self.set {
            values.push(rule.value(&Cursor::root(record), scope).ok()?);
        }
        let labels = self.labels(record, scope).ok()?;
        let removals = self.locate_removals(record, scope, &mut |_| {}).ok()?;
        Some(Shaping { values, labels, removals })
    }
}
