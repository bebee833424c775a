//! Kafka Connect's JSON envelope, `{"schema":{"type":"struct",…},"payload":…}`.
//!
//! `JsonConverter` reads only the members of `payload` that `schema` declares, and refuses a record
//! that has any third member.

mod cache;
mod derive;
mod moved;
mod payload;
mod schema;
mod view;

pub use cache::SchemaCache;
pub use moved::respell;
pub use view::{Viewer, restore};

use super::Typing;
use super::edits::Edits;
use crate::codec::changes::{Changes, Write};
use crate::codec::select::may_overlap;
use crate::codec::work_limit::Bounds;
use crate::record::json::{self, Json, Shape};
use crate::record::path::Move;
use crate::record::{Kind, Rejection};
use cache::CachedForSchema;
use payload::Conforming;
use schema::ConnectType;

/// More members than the top of any schema has.
const MAX_ATTRIBUTES: usize = 64;

/// An envelope's schema, with a field for each target and without what is removed.
pub struct ConnectSchema {
    /// As it came.
    input: ConnectType,
    schema: ConnectType,
    text: String,
}

impl CachedForSchema for ConnectSchema {
    fn text_size(&self) -> usize {
        self.text.len()
    }
}

/// False for a job that changes nothing, that unwraps the payload, or that touches `schema` itself.
pub fn is_maintained(changes: &Changes) -> bool {
    let unwraps = |moves: &Vec<Move>| {
        matches!(moves[..], [Move::Children]) || (moves.len() == 1 && starts_at(moves, "payload"))
    };
    let paths = || changes.writes.iter().map(|write| &write.to).chain(&changes.removals);
    paths().next().is_some()
        && !paths().any(|moves| starts_at(moves, "schema"))
        && !changes.removals.iter().any(unwraps)
}

/// Whether the job keeps `schema` up to date itself, and so has to see values as that spells them.
pub fn edits_schema(changes: &Changes) -> bool {
    changes.writes.iter().any(|write| starts_at(&write.to, "schema"))
        || changes.removals.iter().any(|moves| moves.len() > 1 && starts_at(moves, "schema"))
}

fn starts_at(moves: &[Move], wanted: &str) -> bool {
    matches!(moves.first(), Some(Move::Members(names)) if names.iter().any(|name| name == wanted))
}

/// The same path from the payload on. `None` if it does not lead there.
pub fn below_payload(moves: &[Move]) -> Option<&[Move]> {
    match moves.split_first()? {
        (Move::Members(names), rest) => names.iter().any(|name| name == "payload").then_some(rest),
        (Move::Children, rest) => Some(rest),
        (Move::Descendants(_), _) => Some(moves),
        (Move::Predicate, rest) => below_payload(rest),
        (Move::SomeElements | Move::Parent, _) => None,
    }
}

pub fn is_envelope(record: &Json<'_>) -> bool {
    schema_of(record).is_some_and(is_struct)
}

/// The record's `schema`, if it has just the two members of an envelope.
fn schema_of<'n, 'a>(record: &'n Json<'a>) -> Option<&'n Json<'a>> {
    if record.children().len() != 2 {
        return None;
    }
    member(record, "payload").and(member(record, "schema")).map(|(_, schema)| schema)
}

fn is_struct(schema: &Json<'_>) -> bool {
    schema.open_within(MAX_ATTRIBUTES).is_some()
        && member(schema, "type").is_some_and(|(_, name)| name.original_text() == r#""struct""#)
        && member(schema, "fields").is_some_and(|(_, fields)| fields.shape() == Shape::Array)
}

/// With its position.
fn member<'n, 'a>(object: &'n Json<'a>, name: &str) -> Option<(usize, &'n Json<'a>)> {
    let position = object.children().iter().rposition(|member| member.plain_name() == name)?;
    Some((position, &object.children()[position].value))
}

impl ConnectSchema {
    pub(super) fn derive(input: ConnectType, typing: &Typing) -> Result<Self, Rejection> {
        let schema = derive::derive(input.clone(), typing)?;
        Ok(Self { input, text: schema.to_json(), schema })
    }

    /// Whether the moves may lead from the record to a date or a timestamp.
    pub(super) fn leads_to_time(&self, moves: &[Move]) -> bool {
        let places =
            below_payload(moves).map(|moves| self.schema.select(moves)).unwrap_or_default();
        places.iter().any(|place| {
            self.schema.at(&place.route).scalar().is_some_and(|scalar| scalar.is_time())
        })
    }

    /// Whether a value fits the target. What `remove` may yet take is judged in the finished record.
    pub(super) fn check(
        &self,
        write: &Write,
        removals: &[Vec<Move>],
        path: &dyn ToString,
        value: &Json<'_>,
        bounds: Bounds,
    ) -> Result<(), Rejection> {
        if removals.iter().any(|removal| may_overlap(removal, &write.to)) {
            return Ok(());
        }
        let Some(moves) = below_payload(&write.to) else {
            return Err(beside_payload(&format!("cannot write to `{}`", path.to_string())));
        };
        let mut result = Ok(());
        for place in self.schema.select(moves) {
            let mut conforming = Conforming::new(self, place.route);
            result = conforming.conform(value, &mut Edits::in_value(bounds));
            if result.is_ok() {
                break;
            }
        }
        result.map_err(|error| error.into_rejection(&path.to_string()))
    }

    /// Spells the written values as Connect reads them, and replaces the record's `schema`.
    pub(super) fn finish(&self, record: &Json<'_>, edits: &mut Edits<'_>) -> Result<(), Rejection> {
        let (Some((position, input)), Some(_)) =
            (member(record, "schema"), member(record, "payload"))
        else {
            return Ok(());
        };
        if record.children().len() > 2 {
            return Err(beside_payload("the job writes beside `payload`"));
        }
        let mut conforming = Conforming::new(self, Vec::new());
        let amended = edits
            .for_each_written_child(record, |name, value, edits| match name {
                "payload" => conforming.conform(value, edits),
                _ => Ok(()),
            })
            .and_then(|()| conforming.into_amended_schema())
            .map_err(|error| error.into_rejection("/payload"))?;
        let text = amended.map_or_else(|| self.text.clone(), |schema| schema.to_json());
        let is_as_it_came = !input.is_edited()
            && text.len() <= input.original_text().len()
            && text == json::compact(input.original_text());
        if !is_as_it_came {
            edits.replace_member(position, text);
        }
        Ok(())
    }
}

fn beside_payload(what: &str) -> Rejection {
    Kind::Conflict.because(format!(
        "{what}: the record is Kafka Connect's envelope, and JsonConverter refuses one with any field other than `schema` and `payload`; write below `/payload`"
    ))
}
