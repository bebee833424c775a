//! Lets paths see an envelope's decimals and times as they see them in Avro.
//!
//! Connect spells 19.90 as `"B8Y="`, and a time as a count whose unit only the schema tells. As they
//! are, they would compare wrongly and find the wrong documents, with no error.

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;

use super::cache::{CachedForSchema, SchemaCache};
use super::member;
use super::moved::is_time;
use super::schema::ConnectType;
use crate::codec::error::Result;
use crate::codec::scalar::{MILLIS, Meaning, Raw, Scalar, Wire, check_decimal};
use crate::codec::typing::edits::Replacements;
use crate::codec::work_limit::{Bounds, WorkLimit};
use crate::record::json::{self, Json, Shape};
use crate::record::path::Footprint;
use crate::record::{Kind, Rejection, Respelt, RespeltKind, RespeltValue};

/// Respells only what the job may read, so that a job pays nothing for the other columns.
pub struct Viewer {
    reads: Vec<Footprint>,
    plans: SchemaCache<Option<ViewPlan>>,
}

/// Where the values to respell lie.
enum ViewPlan {
    Value(Scalar),
    Fields(HashMap<String, ViewPlan>),
    /// The elements of an array, or the values of a map that is spelt as an object.
    Children(Shape, Box<ViewPlan>),
}

struct ViewWriter<'a> {
    /// What is left of the envelope's text.
    rest: &'a str,
    view: Option<Respelt>,
    limit: WorkLimit,
}

impl CachedForSchema for Option<ViewPlan> {
    fn text_size(&self) -> usize {
        0
    }
}

impl Viewer {
    /// `None` if none of these places lies in a payload.
    pub fn new(mut reads: Vec<Footprint>) -> Option<Self> {
        let payload = Footprint::default().member("payload");
        reads.retain(|read| read.overlaps(&payload));
        (!reads.is_empty()).then(|| Self { reads, plans: SchemaCache::default() })
    }

    /// `None` if it is no envelope, or has nothing to respell. The view adds to `memory`.
    pub fn view(
        &self,
        envelope: &Json<'_>,
        bounds: Bounds,
        memory: &mut usize,
    ) -> Result<Option<Respelt>, Rejection> {
        let plan = self.plans.get_or_make(envelope, memory, |schema| {
            Ok(self.plan(&schema, Footprint::default().member("payload")))
        });
        let plan = match plan {
            // Another program's record, which happens to have members of these names.
            Err(rejection) if rejection.kind == Kind::InvalidRecord => return Ok(None),
            plan => plan?,
        };
        let Some(Some(plan)) = plan.as_deref() else { return Ok(None) };
        let Some((_, payload)) = member(envelope, "payload") else { return Ok(None) };
        let limit = WorkLimit::new(0, bounds);
        let mut writer = ViewWriter { rest: envelope.original_text(), view: None, limit };
        writer.respell(payload, plan)?;
        let Some(mut view) = writer.view else { return Ok(None) };
        view.push_unchanged(writer.rest);
        *memory += view.size();
        Ok(Some(view))
    }

    fn plan(&self, schema: &ConnectType, place: Footprint) -> Option<ViewPlan> {
        self.reads.iter().find(|read| read.overlaps(&place))?;
        if let Some(scalar) = schema.scalar() {
            return (is_time(scalar) || is_decimal(scalar)).then_some(ViewPlan::Value(scalar));
        }
        if !schema.is_struct() {
            let shape = if schema.is_array() { Shape::Array } else { Shape::Object };
            let child = self.plan(schema.children.values().next()?, place.anywhere_below())?;
            return Some(ViewPlan::Children(shape, child.into()));
        }
        let mut fields = HashMap::default();
        for (name, field) in &schema.children {
            // A path may reach a dotted name in several steps.
            let below =
                if name.contains('.') { place.anywhere_below() } else { place.member(name) };
            fields.extend(self.plan(field, below).map(|plan| (name.clone(), plan)));
        }
        (!fields.is_empty()).then_some(ViewPlan::Fields(fields))
    }
}

impl ViewWriter<'_> {
    fn respell(&mut self, value: &Json<'_>, plan: &ViewPlan) -> Result<()> {
        match plan {
            ViewPlan::Value(scalar) => self.respell_scalar(value, *scalar)?,
            ViewPlan::Fields(fields) if value.shape() == Shape::Object => {
                self.limit.open(value)?;
                for child in value.children() {
                    if let Some(plan) = fields.get(&*child.plain_name()) {
                        self.respell(&child.value, plan)?;
                    }
                }
            }
            ViewPlan::Children(shape, plan) if value.shape() == *shape => {
                self.limit.open(value)?;
                for child in value.children() {
                    self.respell(&child.value, plan)?;
                }
            }
            ViewPlan::Fields(_) | ViewPlan::Children(..) => {}
        }
        Ok(())
    }

    /// A value that its type cannot read, or a time outside the calendar, stays as it is.
    fn respell_scalar(&mut self, value: &Json<'_>, scalar: Scalar) -> Result<()> {
        self.limit.open(value)?;
        let Some(raw) = read_stored(value, scalar) else { return Ok(()) };
        let (stored, mut shown) = (value.original_text(), String::new());
        scalar.show(&raw, &mut shown);
        if Shape::of(&shown) == value.shape() {
            return Ok(());
        }
        let kind = match scalar.meaning {
            _ if is_decimal(scalar) => RespeltKind::Decimal,
            Meaning::Instant(MILLIS) => RespeltKind::EpochMillis,
            _ => RespeltKind::OtherTime,
        };
        self.limit.occupy(size_of::<RespeltValue>() + stored.len() + shown.len())?;
        let (before, rest) = self.rest.split_at(stored.as_ptr().addr() - self.rest.as_ptr().addr());
        let view = self.view.get_or_insert_default();
        view.push_unchanged(before);
        view.push_value(&shown, stored, kind);
        self.rest = &rest[stored.len()..];
        Ok(())
    }
}

pub fn is_decimal(scalar: Scalar) -> bool {
    matches!(scalar.meaning, Meaning::Decimal { .. }) || scalar.wire == Wire::ScaleAndDigits
}

fn read_stored(value: &Json<'_>, scalar: Scalar) -> Option<Raw<'static>> {
    let (digits, scale) = match (scalar.wire, scalar.meaning) {
        (_, Meaning::Decimal { scale, .. }) => (value, scale.try_into().ok()?),
        (Wire::ScaleAndDigits, _) => {
            (member(value, "value")?.1, member(value, "scale")?.1.original_text().parse().ok()?)
        }
        _ => return Some(Raw::Integer(value.original_text().parse::<i64>().ok()?.into())),
    };
    let digits = BASE64_STANDARD.decode(&*json::unquote(digits.original_text())?).ok()?;
    check_decimal(&digits, scale).ok()?;
    Some(Raw::Scaled(scale, digits.into()))
}

/// Spells the values of the view that are still in their place as they came.
pub fn restore<'a>(view: &Respelt, node: &mut Json<'a>, texts: &'a Replacements) {
    if !node.is_edited() {
        if let Some(stored) = view.as_stored(node.original_text()) {
            *node = Json::trusted(&texts[texts.push(stored)]);
        }
        return;
    }
    for position in 0..node.children().len() {
        if !view.values_in(node.children()[position].value.original_text()).is_empty() {
            restore(view, node.child_mut(position), texts);
        }
    }
}
