//! A record's way from its bytes to a view, and from what the job made of that to bytes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::changes::Changes;
use super::compare::differences;
use super::derive::{Derived, Refusal, derive};
use super::document::{Document, Format};
use super::effort::{Bounds, Effort};
use super::flaw::Flaw;
use super::frame::{self, Frame, Indexes};
use super::json_schema::new_types::{OpenObjects, Undeclared};
use super::original::{Original, StoredValues};
use super::parsed::Parsed;
use super::reading::Reading;
use super::schema::{Schema, Type, TypeId};
use super::select::{may_overlap, select};
use super::tail::{AddedField, added_fields};
use super::widen::{Widened, widen};
use super::writing::Writing;
use super::{avro, json_schema, protobuf, wire};
use crate::record::json::{Json, Shape};
use crate::record::{Kind, Rejection, Written};

/// Reads the records of one schema, or of one message in it.
#[derive(Clone)]
pub struct Decoder {
    parsed: Arc<Parsed>,
    indexes: Indexes,
    root: TypeId,
}

/// A schema to write, before the registry has given it an id.
pub struct OutputSchema {
    pub document: Arc<Document>,
    schema: Arc<Schema>,
    root: TypeId,
    indexes: Indexes,
    derived: Option<Derived>,
    /// If the subject takes only a wider schema, which `document` and `indexes` are then of.
    widened: Option<Widened>,
}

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

impl Parsed {
    /// Gives a frame's message indexes, if its format has them, and the bytes of its record.
    pub fn split<'a>(&self, frame: &Frame<'a>) -> Result<(Indexes, &'a [u8]), Rejection> {
        match self.document.format {
            Format::Protobuf => frame
                .split_indexes(|indexes| self.root(indexes).is_some())
                .map_err(|flaw| flaw.into_rejection("")),
            _ => Ok((Indexes::new(), frame.payload)),
        }
    }
}

impl Decoder {
    pub fn new(parsed: &Arc<Parsed>, indexes: &[usize]) -> Result<Self, Rejection> {
        let missing =
            || Flaw::invalid("the schema has no message at its indexes").into_rejection("");
        Ok(Self {
            parsed: parsed.clone(),
            indexes: indexes.into(),
            root: parsed.root(indexes).ok_or_else(missing)?,
        })
    }

    pub fn format(&self) -> Format {
        self.parsed.document.format
    }

    /// With the type of its records.
    pub(super) fn schema(&self) -> (&Schema, TypeId) {
        (&self.parsed.schema, self.root)
    }

    /// Leaves out what `encoder` copies without a look. JSON Schema's records are their own views.
    pub fn decode(
        &self,
        bytes: &[u8],
        encoder: Option<&Encoder>,
        bounds: Bounds,
    ) -> Result<String, Rejection> {
        let derived = encoder.and_then(|encoder| encoder.output.derived.as_ref());
        let mut reading = Reading::new(&self.parsed.schema, bytes.len(), bounds);
        reading.view.reserve(bytes.len().clamp(128, 4096));
        self.read(&mut reading, bytes, derived).map_err(|flaw| flaw.into_rejection(""))?;
        Ok(reading.view)
    }

    /// Decodes a record again, for how each value of its view was stored.
    pub(super) fn stored_values(
        &self,
        bytes: &[u8],
        derived: Option<&Derived>,
        bounds: Bounds,
    ) -> Result<StoredValues, Flaw> {
        let mut reading = Reading::new(&self.parsed.schema, bytes.len(), bounds);
        reading.stored = Some(StoredValues::default());
        self.read(&mut reading, bytes, derived)?;
        Ok(reading.stored.unwrap_or_default())
    }

    fn read(
        &self,
        reading: &mut Reading<'_>,
        bytes: &[u8],
        derived: Option<&Derived>,
    ) -> Result<(), Flaw> {
        match self.parsed.document.format {
            Format::Avro => avro::read(reading, bytes, self.root, derived)?,
            Format::Protobuf => protobuf::read(reading, bytes, self.root, derived)?,
            Format::JsonSchema => reading.push(json_text(bytes)?),
        }
        reading.step()
    }

    /// `registered` is the output subject's latest schema.
    pub fn derive(
        &self,
        changes: &Changes,
        registered: Option<&Parsed>,
        open_objects: OpenObjects,
    ) -> Result<OutputSchema, Refusal> {
        let Parsed { document, schema: input, .. } = &*self.parsed;
        let registered = registered.filter(|parsed| parsed.document.format == document.format);
        let (schema, derived) = derive(
            document.format,
            input,
            self.root,
            changes,
            registered.map(|parsed| &*parsed.schema),
            open_objects,
        )?;
        let (mut document, mut indexes) = (document.clone(), self.indexes.clone());
        if derived.is_changed(self.root) {
            let refusal = |reason| Refusal {
                key: "output".into(),
                message: format!("the derived schema cannot be used: {reason}"),
            };
            let printed = self.parsed.print(&schema, &indexes, registered).map_err(refusal)?;
            (document, indexes) = (printed.0.into(), printed.1);
            Parsed::new(document.clone()).map_err(refusal)?;
        }
        Ok(OutputSchema {
            document,
            schema: schema.into(),
            root: self.root,
            indexes,
            derived: Some(derived),
            widened: None,
        })
    }

    /// Writes this very schema, whatever the input was.
    pub fn as_output(&self) -> OutputSchema {
        OutputSchema {
            document: self.parsed.document.clone(),
            schema: self.parsed.schema.clone(),
            root: self.root,
            indexes: self.indexes.clone(),
            derived: None,
            widened: None,
        }
    }

    /// Whether a producer of this schema can hardly mean another of its messages.
    pub fn is_only_choice(&self) -> bool {
        let schema = &self.parsed.schema;
        let reachable = schema.reachable([self.root]);
        self.parsed.document.format != Format::Protobuf
            || (0..schema.types.len())
                .all(|ty| schema.record(ty).is_none() || reachable.contains(&ty))
    }

    /// For the same record or message in another version of its schema.
    pub fn same_record_in(&self, other: &Arc<Parsed>) -> Option<Self> {
        let same = Self::new(other, &self.indexes).ok()?;
        (other.document.format == self.parsed.document.format
            && same.record_name() == self.record_name())
        .then_some(same)
    }

    pub fn document(&self) -> &Arc<Document> {
        &self.parsed.document
    }

    pub fn record_name(&self) -> Option<&str> {
        self.parsed.record_name(self.root)
    }
}

fn json_text(bytes: &[u8]) -> Result<&str, Flaw> {
    let text = wire::utf8(bytes)?.trim_ascii();
    serde_json::from_str::<serde::de::IgnoredAny>(text)
        .map_err(|_| Flaw::invalid("it is not JSON"))?;
    Ok(text)
}

impl OutputSchema {
    /// What Kafka Connect and ksqlDB will not see.
    pub fn undeclared(&self) -> &[Undeclared] {
        self.derived.as_ref().map_or(&[], |derived| &derived.undeclared)
    }

    pub fn undeclared_by_widening(&self) -> &[String] {
        self.widened.as_ref().map_or(&[], |widened| &widened.undeclared)
    }

    /// None if the job gives a field another type, since a union of both would serve no reader.
    pub fn widenings(&self, registered: &[Arc<Parsed>]) -> Vec<Widened> {
        if self.derived.as_ref().is_some_and(|derived| derived.retypes_field) {
            return Vec::new();
        }
        let name = self.schema.record(self.root).map_or("", |record| &record.name);
        widen(&self.document, name, registered)
    }

    pub fn into_widened(self, widened: Widened) -> Self {
        let (document, indexes) = (widened.document.clone(), widened.indexes.clone());
        Self { document, indexes, widened: Some(widened), ..self }
    }

    /// Completes "beside `registered` it ".
    pub fn differences(&self, registered: &Parsed) -> String {
        let root = registered.root(&self.indexes).or(registered.root(&registered.first_indexes()));
        root.map(|root| differences(&self.schema, self.root, &registered.schema, root))
            .unwrap_or_default()
    }

    fn rewrite(&self) -> Option<&avro::Rewrite> {
        self.widened.as_ref()?.rewrite.as_ref()
    }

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
