//! Writes what the job made of a view as a framed record.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use super::changes::Changes;
use super::conversion::OutputSchema;
use super::derive::Derived;
use super::document::Format;
use super::effort::{Bounds, Effort};
use super::flaw::Flaw;
use super::original::Original;
use super::schema::{Schema, Type, TypeId};
use super::select::{may_overlap, select};
use super::tail::{AddedField, added_fields};
use super::writing::Writing;
use super::{avro, frame, json_schema, protobuf};
use crate::record::json::{Json, Shape};
use crate::record::{Kind, Rejection, Written};

pub struct Encoder {
    output: OutputSchema,
    prefix: Vec<u8>,
    /// One for each of the job's writes.
    targets: Vec<Target>,
    /// The types of the targets that dates are copied to, and all within those.
    date_targets: BTreeSet<TypeId>,
    /// `None` unless the job's tail can follow a record's own bytes.
    added: Option<Vec<AddedField>>,
    misfits: AtomicU64,
}

struct Target {
    types: Vec<TypeId>,
    appends: bool,
    /// Whether `remove` may take it, or something within it.
    may_be_removed: bool,
}

impl OutputSchema {
    pub fn into_encoder(self, id: u32, changes: &Changes) -> Encoder {
        let (mut targets, mut date_targets) = (Vec::new(), BTreeSet::new());
        for write in &changes.writes {
            let places = select(&self.schema, self.root, &write.to);
            let types = places.iter().map(|place| place.ty);
            if write.is_from_dates {
                date_targets.extend(self.schema.reachable(types.clone()));
            }
            let may_be_removed =
                changes.removals.iter().any(|removal| may_overlap(removal, &write.to));
            targets.push(Target { types: types.collect(), appends: write.appends, may_be_removed });
        }
        let added = match (&self.derived, &changes.tail) {
            _ if self.rewrite().is_some() => None,
            (Some(derived), Some(tail)) if self.document.format != Format::JsonSchema => {
                added_fields(&self.schema, self.root, derived, tail)
            }
            _ => None,
        };
        let prefix = frame::prefix(id, &self.indexes);
        Encoder { prefix, output: self, targets, date_targets, added, misfits: AtomicU64::new(0) }
    }
}

impl Encoder {
    /// Appends the framed record to `out`. `original` is `None` if it came as plain JSON.
    pub fn encode(
        &self,
        record: &Json<'_>,
        original: Option<Original<'_>>,
        bounds: Bounds,
        out: &mut Vec<u8>,
    ) -> Result<(), Rejection> {
        let bytes = original.map_or(&[][..], |original| original.bytes);
        let mut writing = self.writing(record.size(bounds.max_size) + bytes.len(), bounds, out);
        writing.original = original.filter(|original| original.decoder.format() == self.format());
        if let Some(original) = original.filter(|_| self.output.derived.is_some()) {
            writing.view = original.view;
        }
        writing.out.extend(&self.prefix);
        let mut written = self.write(&mut writing, record, self.output.root, bytes);
        if let (Ok(()), Some(rewrite)) = (&written, self.output.rewrite()) {
            let narrow = writing.out.split_off(writing.start + self.prefix.len());
            (writing.schema, writing.derived, writing.view) = (&rewrite.to, None, "");
            writing.original = None;
            written = rewrite.write(&mut writing, &narrow);
        }
        written.and_then(|()| writing.step()).map_err(|flaw| self.rejection(flaw, ""))
    }

    /// How many values have not fitted their fields.
    pub fn misfits(&self) -> u64 {
        self.misfits.load(Ordering::Relaxed)
    }

    fn rejection(&self, flaw: Flaw, base: &str) -> Rejection {
        self.misfits.fetch_add(flaw.is_misfit().into(), Ordering::Relaxed);
        flaw.into_rejection(base)
    }

    pub fn format(&self) -> Format {
        self.output.document.format
    }

    /// The types that the target of the job's write at this position may have.
    pub(super) fn target_types(&self, write: usize) -> (&Schema, &[TypeId]) {
        (&self.output.schema, &self.targets[write].types)
    }

    pub(super) fn derived(&self) -> Option<&Derived> {
        self.output.derived.as_ref()
    }

    pub fn takes_tail(&self) -> bool {
        self.added.is_some()
    }

    /// Does what [`Self::encode`] would for a record that only gains its tail. Gives `None` for any
    /// flaw, which that then names.
    pub fn encode_with_tail(
        &self,
        original: &[u8],
        written: &Written<'_>,
        bounds: Bounds,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let added = self.added.as_ref()?;
        let mut writing = self.writing(original.len(), bounds, out);
        writing.out.extend(&self.prefix);
        writing.out.extend(original);
        if self.output.document.format == Format::Avro {
            avro::write_added(&mut writing, added, written).ok()?;
        } else {
            protobuf::lacks_all(original, added).then_some(())?;
            protobuf::write_added(&mut writing, added, written).ok()?;
        }
        writing.step().ok()
    }

    /// Whether a value fits the target of the job's write at this position. A target that the schema
    /// lacks passes, since `remove` may yet take it.
    pub fn check(
        &self,
        write: usize,
        target: &dyn ToString,
        value: &str,
        bounds: Bounds,
    ) -> Result<(), Rejection> {
        let (schema, Target { types, appends, may_be_removed }) =
            (&self.output.schema, &self.targets[write]);
        let (node, mut scratch, mut flaw) = (Json::trusted(value), Vec::new(), None);
        for &ty in types {
            let element = |branch| match schema[branch] {
                Type::Array(element) => Some(element),
                _ => None,
            };
            let is_element = *appends && node.shape() != Shape::Array;
            let ty = if is_element {
                schema.branches(ty).into_iter().find_map(element).unwrap_or(ty)
            } else {
                ty
            };
            let mut writing = Writing {
                allows_absent: true,
                allows_strays: *may_be_removed,
                ..self.writing(value.len(), bounds, &mut scratch)
            };
            match self.write(&mut writing, &node, ty, &[]) {
                Ok(()) => return Ok(()),
                Err(found) => flaw = Some(found),
            }
        }
        let rejection = flaw.map(|flaw| self.rejection(flaw, &target.to_string()));
        rejection.filter(|rejection| rejection.kind == Kind::WrongType).map_or(Ok(()), Err)
    }

    fn writing<'a>(&'a self, size: usize, bounds: Bounds, out: &'a mut Vec<u8>) -> Writing<'a> {
        Writing {
            schema: &self.output.schema,
            derived: self.output.derived.as_ref(),
            view: "",
            original: None,
            stored: None,
            date_targets: &self.date_targets,
            allows_absent: false,
            allows_strays: false,
            effort: Effort::new(size, bounds),
            start: out.len(),
            out,
        }
    }

    fn write(
        &self,
        writing: &mut Writing<'_>,
        node: &Json<'_>,
        ty: TypeId,
        original: &[u8],
    ) -> Result<(), Flaw> {
        match self.output.document.format {
            Format::Avro => avro::write(writing, node, ty, original),
            Format::Protobuf => protobuf::write(writing, node, ty, original),
            Format::JsonSchema => json_schema::write(writing, node, ty),
        }
    }
}
