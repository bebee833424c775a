//! The shortcut for a job that only reads keys at plain paths and adds new members.
//!
//! A record is scanned once and never opened, and leaves as it came with a [`Tail`] after it.
//! Whatever is unusual about a record or an answer gives `None` here, and takes the general way.

use smallvec::{SmallVec, smallvec};

use super::{Answer, Copied, KeyBuf, Lookup, Outcome, Part, Question, Rules};
use crate::config::{OnMiss, Op};
use crate::record::json::{self, Json, MemberFilter, Name, Shape};
use crate::record::path::WriteMode;
use crate::record::{ChildSpan, Tail, scan};

pub struct Shortcut {
    pub tail: Tail,
    /// The top-level members that keys lie in, and after them those of the tail.
    names: Vec<String>,
    names_read: usize,
    filter: MemberFilter,
    /// For each lookup, where its coordinates lie.
    places: Vec<Vec<KeyPlace>>,
}

struct KeyPlace {
    /// A position in [`Shortcut::names`].
    member: usize,
    below: Vec<Name>,
}

impl Shortcut {
    pub fn of(rules: &Rules) -> Option<Self> {
        if rules.output.is_some() || !rules.lookups.iter().all(|lookup| lookup.is_simple()) {
            return None;
        }
        let mut tail = Tail::default();
        let targets = rules.lookups.iter().flat_map(|lookup| lookup.targets());
        for (write, target) in targets.enumerate() {
            tail.push(&target.members()?, write)?;
        }
        let (mut names, mut places) = (Vec::<String>::new(), Vec::new());
        for lookup in &rules.lookups {
            let mut own = Vec::new();
            for coordinate in &lookup.coordinates {
                let path = coordinate.path.members()?;
                let (first, below) = path.split_first()?;
                if tail.member(first.plain()).is_some() {
                    return None;
                }
                let known = names.iter().position(|name| name == first.plain());
                let member = known.unwrap_or(names.len());
                names.extend(known.is_none().then(|| first.plain().to_owned()));
                own.push(KeyPlace { member, below: below.iter().copied().cloned().collect() });
            }
            places.push(own);
        }
        let names_read = names.len();
        names.extend(tail.members.iter().map(|(name, _)| name.plain().to_owned()));
        Some(Self { tail, names, names_read, filter: rules.member_filter()?, places })
    }

    /// Fills in each lookup's key, and leaves it empty where the record has none.
    pub fn read_keys(&self, record: &str, keys: &mut [KeyBuf]) -> Option<()> {
        let mut values: SmallVec<[&str; 8]> = smallvec!["null"; self.names_read];
        let (mut has_schema, mut has_payload) = (false, false);
        // The tail begins with a comma, so it has to follow a member.
        record.strip_prefix('{')?.trim_ascii_start().starts_with('"').then_some(())?;
        scan(record, |ChildSpan { name, value }| {
            if !self.filter.passes(&record.as_bytes()[name.clone()]) {
                return Some(());
            }
            let name = &record[name.start + 1..name.end - 1];
            has_schema |= name == "schema";
            has_payload |= name == "payload";
            if let Some(position) = self.names.iter().position(|own| own == name) {
                // There is no place for a member of the tail.
                *values.get_mut(position)? = &record[value];
            }
            Some(())
        })?;
        // Kafka Connect's envelope has no place for a tail.
        if has_schema && has_payload {
            return None;
        }
        for (places, key) in self.places.iter().zip(keys) {
            key.clear();
            for KeyPlace { member, below } in places {
                let value = value_below(values[*member], below)?;
                match Shape::of(value) {
                    Shape::Null => {
                        key.clear();
                        break;
                    }
                    Shape::String => key.push(Part::Text(&json::unquote(value)?)),
                    Shape::Array | Shape::Object => return None,
                    shape => key.push(Part::new(shape, value)),
                }
            }
        }
        Some(())
    }
}

fn value_below<'a>(mut value: &'a str, path: &[Name]) -> Option<&'a str> {
    for name in path {
        match Shape::of(value) {
            Shape::Object => {}
            Shape::Null => break,
            _ => return None,
        }
        let object = Json::trusted(value);
        let member = object.find_member(name).map(|position| &object.children()[position]);
        value = member.map_or("null", |member| member.value.original_text());
    }
    Some(value)
}

impl Lookup {
    fn is_simple(&self) -> bool {
        let takes_one_scalar = |op| !matches!(op, Op::Any | Op::Intersects | Op::Near);
        self.each.is_none()
            && self.when.is_empty()
            && self.query.is_none()
            && self.routing.is_none()
            && self.coordinates.iter().all(|coordinate| takes_one_scalar(coordinate.op))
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
            _ if self.on_miss != OnMiss::Keep => return None,
            Question::Key(Answer::Miss(copied)) => {
                (Outcome::Miss, copied.as_ref().map(Copied::values))
            }
            Question::NoKey => (Outcome::NoKey, None),
            _ => return None,
        };
        for copy in &self.copies {
            let value = values.as_mut().and_then(Iterator::next).flatten();
            written.push(value.or(copy.default.as_deref()));
        }
        written.extend(self.outcome.as_ref().map(|_| Some(outcome.json())));
        Some(outcome)
    }
}
