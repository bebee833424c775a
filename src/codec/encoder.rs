//! Writes what the job made of a view as a record of its schema.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::changes::Changes;
use super::decoder::Original;
use super::derive::Derived;
use super::document::Format;
use super::error::{CodecError, Result};
use super::frame::{FrameHeader, OutputFrame};
use super::output_schema::OutputSchema;
use super::schema::{Schema, TypeId};
use super::select::{may_overlap, select};
use super::tail::{AddedField, added_fields};
use super::work_limit::{Bounds, WorkLimit};
use super::writing::Writing;
use super::{avro, json_schema, protobuf};
use crate::record::json::{Json, Shape};
use crate::record::{Kind, Rejection, Written};

pub struct Encoder {
    output: OutputSchema,
    prefix: Vec<u8>,
    frame_headers: Option<Arc<[FrameHeader]>>,
    /// One for each of the job's writes.
    targets: Vec<TargetTypes>,
    /// The types of the targets that dates are copied to, and all within those.
    date_targets: BTreeSet<TypeId>,
    /// `None` unless the job's tail can follow a record's own bytes.
    added: Option<Vec<AddedField>>,
    mismatches: AtomicU64,
}

struct TargetTypes {
    types: Vec<TypeId>,
    appends: bool,
    /// Whether `remove` may take it, or something within it.
    may_be_removed: bool,
}

impl OutputSchema {
    /// Without a `frame`, records leave bare.
    pub fn into_encoder(self, frame: Option<OutputFrame>, changes: &Changes) -> Encoder {
        let (mut targets, mut date_targets) = (Vec::new(), BTreeSet::new());
        for write in &changes.writes {
            let places = select(&self.schema, self.root, &write.to);
            let types = places.iter().map(|place| place.ty);
            if write.is_from_dates {
                date_targets.extend(self.schema.reachable(types.clone()));
            }
            let may_be_removed =
                changes.removals.iter().any(|removal| may_overlap(removal, &write.to));
            let types = types.collect();
            targets.push(TargetTypes { types, appends: write.appends, may_be_removed });
        }
        let added = match (&self.derived, &changes.tail) {
            _ if self.rewrite().is_some() => None,
            (Some(derived), Some(tail)) if self.document.format != Format::JsonSchema => {
                added_fields(&self.schema, self.root, derived, tail)
            }
            _ => None,
        };
        let format = self.document.format;
        let name = self.schema.record(self.root).map_or("", |record| &record.name);
        let message = name.rsplit('.').next().filter(|_| format == Format::Protobuf);
        let prefix = frame.map(|frame| frame.prefix(&self.indexes, message)).unwrap_or_default();
        let frame_headers = frame.and_then(|frame| frame.headers(format, message)).map(Arc::from);
        let mismatches = AtomicU64::new(0);
        Encoder { prefix, frame_headers, output: self, targets, date_targets, added, mismatches }
    }
}

impl Encoder {
    /// Appends the record, with any frame, to `out`. `original` is `None` if it came as plain JSON.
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
            writing =
                Writing { schema: &rewrite.to, derived: None, view: "", original: None, ..writing };
            written = rewrite.write(&mut writing, &narrow);
        }
        written.and_then(|()| writing.step()).map_err(|error| self.rejection(error, ""))
    }

    /// What each record has to carry, if its frame is not in its bytes.
    pub fn frame_headers(&self) -> Option<&Arc<[FrameHeader]>> {
        self.frame_headers.as_ref()
    }

    /// How many values have not fitted their fields.
    pub fn mismatches(&self) -> u64 {
        self.mismatches.load(Ordering::Relaxed)
    }

    fn rejection(&self, error: CodecError, base: &str) -> Rejection {
        self.mismatches.fetch_add(error.is_mismatch().into(), Ordering::Relaxed);
        error.into_rejection(base)
    }

    pub fn format(&self) -> Format {
        self.output.document.format
    }

    /// The types that the target of the job's write at this position may have.
    pub(super) fn target_types(&self, write: usize) -> &[TypeId] {
        &self.targets[write].types
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.output.schema
    }

    pub fn derived(&self) -> Option<&Derived> {
        self.output.derived.as_ref()
    }

    pub fn takes_tail(&self) -> bool {
        self.added.is_some()
    }

    /// Does what [`Self::encode`] would for a record that only gains its tail. Gives `None` for any
    /// error, which that then names.
    pub fn encode_with_tail(
        &self,
        original: &[u8],
        written: &Written<'_>,
        bounds: Bounds,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let added = self.added.as_ref()?;
        let mut writing = self.writing(original.len(), bounds, out);
        debug_assert!(self.output.derived.is_some(), "a tail follows only a record's own bytes");
        writing.out.extend(&self.prefix);
        writing.out.extend(original);
        if self.format() == Format::Avro {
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
        let TargetTypes { types, appends, may_be_removed } = &self.targets[write];
        let takes_it_plain = |&ty: &TypeId| {
            self.schema().simple(ty).is_some_and(|it| it.scalar.convert_plain(value).is_some())
        };
        // A JSON Schema may ask more of a value than its type.
        if self.format() != Format::JsonSchema && types.iter().any(takes_it_plain) {
            return Ok(());
        }
        let node = Json::trusted(value);
        let is_element = *appends && node.shape() != Shape::Array;
        let mut scratch = Vec::new();
        let mut error = None;
        for &ty in types {
            let ty = if is_element { self.schema().element(ty).unwrap_or(ty) } else { ty };
            let mut writing = Writing {
                allows_absent: true,
                allows_strays: *may_be_removed,
                ..self.writing(value.len(), bounds, &mut scratch)
            };
            match self.write(&mut writing, &node, ty, &[]) {
                Ok(()) => return Ok(()),
                Err(found) => error = Some(found),
            }
        }
        let rejection = error.map(|error| self.rejection(error, &target.to_string()));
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
            limit: WorkLimit::new(size, bounds),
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
    ) -> Result<()> {
        match self.format() {
            Format::Avro => avro::write(writing, node, ty, original),
            Format::Protobuf => protobuf::write(writing, node, ty, original),
            Format::JsonSchema => json_schema::write(writing, node, ty),
        }
    }
}
