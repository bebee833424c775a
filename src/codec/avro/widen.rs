//! Widens a schema until it can read the records of other versions, as a BACKWARD subject demands.
//!
//! The result is an edited copy: each type keeps its id, each field its place and each symbol its number.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::rewrite::Rewrite;
use super::schema::{AvroSource, split_name};
use crate::codec::document::SchemaDocument;
use crate::codec::frame::Indexes;
use crate::codec::scalar::{Meaning, Scalar, Wire};
use crate::codec::schema::{Enum, Field, RecordType, Schema, Type, TypeId, check_depth};
use crate::codec::widened::Widened;

struct Graph {
    source: AvroSource,
    schema: Schema,
}

struct Widening<'a> {
    own: &'a mut Graph,
    other: &'a Graph,
    /// Whether the fields that only the other has are added.
    adds_fields: bool,
    /// Pairs of an own and another type.
    widened: HashSet<(TypeId, TypeId)>,
    /// The own id of each other type that was added.
    imported: HashMap<TypeId, TypeId>,
    depth: usize,
}

/// The wider schema also gains the fields of the first of `others`.
pub fn widen(document: &SchemaDocument, others: &[&SchemaDocument]) -> Result<Widened, String> {
    let (source, from) = AvroSource::parse(document)?;
    let from_root = source.root;
    let mut own = Graph { source, schema: from.clone() };
    let mut to_root = from_root;
    for (position, other) in others.iter().enumerate() {
        let (source, schema) = AvroSource::parse(other)?;
        let other_root = source.root;
        let mut widening = Widening {
            own: &mut own,
            other: &Graph { source, schema },
            adds_fields: position == 0,
            widened: HashSet::new(),
            imported: HashMap::new(),
            depth: 0,
        };
        to_root = widening.widen(to_root, other_root)?;
        if to_root != from_root && widening.other.schema.record(other_root).is_some() {
            return Err("it is another record".into());
        }
    }
    Ok(Widened {
        document: own.source.print(&own.schema, to_root)?.into(),
        indexes: Indexes::new(),
        rewrite: Some(Rewrite { from, from_root, to: own.schema, to_root }),
        undeclared: Vec::new(),
    })
}

impl Graph {
    fn name(&self, ty: TypeId) -> Option<&str> {
        self.source.names.get(&ty).map(String::as_str)
    }

    fn written(&self, ty: TypeId) -> &Value {
        self.source.written.get(&ty).unwrap_or(&Value::Null)
    }
}

impl Widening<'_> {
    /// Gives `own`, or the union that takes its place.
    fn widen(&mut self, own: TypeId, other: TypeId) -> Result<TypeId, String> {
        let mut branches = self.own.schema.branches(own);
        let others = self.other.schema.branches(other);
        for &other in &others {
            if let Some(&same) = branches.iter().find(|own| self.is_same_kind(**own, other)) {
                self.widen_parts(same, other)?;
            } else if !branches
                .iter()
                .any(|own| reads(self.own.schema.wire(*own), self.other.schema.wire(other)))
                && !self.promote_one(&branches, other, &others)
            {
                branches.push(self.import(other)?);
            }
        }
        Ok(self.with_branches(own, branches))
    }

    fn with_branches(&mut self, ty: TypeId, branches: Vec<TypeId>) -> TypeId {
        match &mut self.own.schema.types[ty] {
            Type::Union(own) => *own = branches,
            _ if branches.len() > 1 => return self.own.schema.add(Type::Union(branches)),
            _ => {}
        }
        ty
    }

    /// Whether a reader takes the two for versions of one type.
    fn is_same_kind(&self, own: TypeId, other: TypeId) -> bool {
        let is_alike = match (&self.own.schema[own], &self.other.schema[other]) {
            (Type::Scalar(own), Type::Scalar(other)) => own.wire == other.wire,
            (own, other) => std::mem::discriminant(own) == std::mem::discriminant(other),
        };
        is_alike
            && match (self.own.name(own), self.other.name(other)) {
                (Some(own_name), Some(other_name)) => {
                    split_name(own_name).1 == split_name(other_name).1
                        || has_alias(self.own.written(own), other_name)
                        || has_alias(self.other.written(other), own_name)
                }
                _ => true,
            }
    }

    /// Makes a narrower number wide enough to read `other`, unless it is needed as it is.
    fn promote_one(&mut self, branches: &[TypeId], other: TypeId, others: &[TypeId]) -> bool {
        let (narrower, wire, name): (&[Wire], _, _) = match self.other.schema.wire(other) {
            Some(Wire::Sint64) => (&[Wire::Sint32], Wire::Sint64, "long"),
            // A float would round most integers.
            Some(Wire::Float | Wire::Double) => {
                (&[Wire::Float, Wire::Sint32, Wire::Sint64], Wire::Double, "double")
            }
            _ => return false,
        };
        let is_narrower = |own: &&TypeId| {
            matches!(self.own.schema[**own], Type::Scalar(Scalar { wire, meaning: Meaning::Plain }) if narrower.contains(&wire))
                && !others.iter().any(|other| self.is_same_kind(**own, *other))
        };
        let Some(&own) = branches.iter().find(is_narrower) else { return false };
        self.own.schema.types[own] = Type::Scalar(Scalar::plain(wire));
        self.own.source.written.insert(own, json!(name));
        true
    }

    fn widen_parts(&mut self, own: TypeId, other: TypeId) -> Result<(), String> {
        if self.imported.get(&other) == Some(&own) || !self.widened.insert((own, other)) {
            return Ok(());
        }
        self.descend()?;
        if let Some(name) = self.other.name(other)
            && self.own.name(own) != Some(name)
        {
            push_once(&mut self.own.source.written.entry(own).or_default()["aliases"], name);
        }
        match (self.own.schema[own].clone(), &self.other.schema[other]) {
            (Type::Array(element), Type::Array(other)) => {
                self.own.schema.types[own] = Type::Array(self.widen(element, *other)?);
            }
            (Type::Map { key, value }, Type::Map { value: other, .. }) => {
                self.own.schema.types[own] = Type::Map { key, value: self.widen(value, *other)? };
            }
            (Type::Enum(_), Type::Enum(_)) => {
                let symbols = &mut self.own.source.written.entry(own).or_default()["symbols"];
                for symbol in texts(&self.other.written(other)["symbols"]) {
                    push_once(symbols, symbol);
                }
                self.own.schema.types[own] =
                    Type::Enum(Enum::new((0..).zip(texts(symbols))).into());
            }
            (Type::Record(record), Type::Record(other_record)) => {
                self.widen_record(own, &record, other, other_record)?;
            }
            _ => {}
        }
        self.depth -= 1;
        Ok(())
    }

    fn widen_record(
        &mut self,
        own: TypeId,
        record: &RecordType,
        other: TypeId,
        other_record: &RecordType,
    ) -> Result<(), String> {
        let mut fields = record.fields().to_vec();
        let mut written = self.own.written(own)["fields"].as_array().cloned().unwrap_or_default();
        let mut is_in_other = vec![false; fields.len()];
        let mut is_always_given = is_in_other.clone();
        for (other_position, other_field) in other_record.fields().iter().enumerate() {
            let other_name = other_field.name.plain();
            let other_written = &self.other.written(other)["fields"][other_position];
            let is_renamed = |position: &usize| {
                let name = fields[*position].name.plain();
                other_record.field(name).is_none()
                    && !is_in_other[*position]
                    && (has_alias(&written[*position], other_name)
                        || has_alias(other_written, name))
            };
            let found = record.position(other_name).or((0..record.fields().len()).find(is_renamed));
            if let Some(position) = found {
                fields[position].ty = self.widen(fields[position].ty, other_field.ty)?;
                is_in_other[position] = true;
                is_always_given[position] = other_field.default != Some(Value::Null);
                if has_alias(other_written, fields[position].name.plain()) {
                    written[position]["name"] = json!(other_name);
                    written[position]["aliases"] = other_written["aliases"].clone();
                }
            } else if self.adds_fields {
                let ty = self.import(other_field.ty)?;
                fields.push(Field { ty, origin: Some(fields.len()), ..other_field.clone() });
                written.push(other_written.clone());
            }
        }
        for (position, field) in fields.iter_mut().enumerate() {
            if field.default.is_none() && is_always_given.get(position) != Some(&true) {
                field.ty = self.with_null_first(field.ty);
                field.default = Some(Value::Null);
                written[position]["default"] = Value::Null;
            }
        }
        self.own.source.written.entry(own).or_default()["fields"] = written.into();
        self.own.schema.types[own] =
            Type::Record(RecordType::new(record.name.clone(), fields).into());
        Ok(())
    }

    /// A default has to be of its union's first branch.
    fn with_null_first(&mut self, ty: TypeId) -> TypeId {
        let mut branches = self.own.schema.branches(ty);
        let null = match branches.iter().position(|branch| self.own.schema.is_null(*branch)) {
            Some(position) => branches.remove(position),
            None => self.own.schema.add(Type::Null),
        };
        branches.insert(0, null);
        self.with_branches(ty, branches)
    }

    /// Adds one of the other's types. A name stands for one type, so an own type of that name is widened instead.
    fn import(&mut self, other: TypeId) -> Result<TypeId, String> {
        if let Some(&own) = self.imported.get(&other) {
            return Ok(own);
        }
        let graph = self.other;
        if let Some(name) = graph.name(other)
            && let Some((&own, _)) = self.own.source.names.iter().find(|(_, own)| *own == name)
        {
            if !self.is_same_kind(own, other) {
                return Err(format!("`{name}` is another kind of type"));
            }
            return self.widen_parts(own, other).map(|()| own);
        }
        self.descend()?;
        let own = self.own.schema.add(graph.schema[other].clone());
        self.imported.insert(other, own);
        self.own.source.names.extend(graph.name(other).map(|name| (own, name.to_owned())));
        self.own
            .source
            .written
            .extend(graph.source.written.get(&other).map(|json| (own, json.clone())));
        if let Some(record) = graph.source.folded.get(&other) {
            let record = self.import_record(record)?;
            self.own.source.folded.insert(own, record);
        }
        self.own.schema.types[own] = match &graph.schema[other] {
            Type::Array(element) => Type::Array(self.import(*element)?),
            Type::Map { key, value } => {
                Type::Map { key: self.import(*key)?, value: self.import(*value)? }
            }
            Type::Union(branches) => Type::Union(
                branches.iter().map(|branch| self.import(*branch)).collect::<Result<_, _>>()?,
            ),
            Type::Record(record) => Type::Record(self.import_record(record)?.into()),
            single => single.clone(),
        };
        self.depth -= 1;
        Ok(own)
    }

    fn import_record(&mut self, record: &RecordType) -> Result<RecordType, String> {
        let mut fields = record.fields().to_vec();
        for field in &mut fields {
            field.ty = self.import(field.ty)?;
        }
        Ok(RecordType::new(record.name.clone(), fields))
    }

    fn descend(&mut self) -> Result<(), String> {
        self.depth += 1;
        check_depth(self.depth)
    }
}

/// Avro's promotions, which a reader makes by itself.
fn reads(reader: Option<Wire>, writer: Option<Wire>) -> bool {
    use Wire::{Bytes, Double, Float, Sint32, Sint64, Text};
    matches!(
        reader.zip(writer),
        Some(
            (Sint64, Sint32)
                | (Float, Sint32 | Sint64)
                | (Double, Sint32 | Sint64 | Float)
                | (Text, Bytes)
                | (Bytes, Text)
        )
    )
}

fn has_alias(written: &Value, name: &str) -> bool {
    texts(&written["aliases"]).any(|alias| split_name(alias).1 == split_name(name).1)
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().map(|text| text.as_str().unwrap_or_default())
}

fn push_once(list: &mut Value, text: &str) {
    match list {
        Value::Array(known) if known.iter().any(|known| known == text) => {}
        Value::Array(known) => known.push(json!(text)),
        _ => *list = json!([text]),
    }
}
