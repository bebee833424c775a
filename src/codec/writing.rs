//! What the writers of all formats share: telling what is untouched, and placing members in fields.
//!
//! A value is untouched if its text still lies in the view that was decoded. Nothing that the job
//! writes does, since even a value that `set` takes from the record is a copy.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::decoder::Original;
use super::derive::Derived;
use super::error::{CodecError, Result};
use super::hidden::{Hidden, NONE_HIDDEN};
use super::reading::Reading;
use super::scalar::{Raw, Scalar, search_date};
use super::schema::{RecordType, Schema, Type, TypeId};
use super::stored::{StoredValue, StoredValues, survives_json};
use super::work_limit::WorkLimit;
use crate::record::json::{Child, Json, Shape, StringTracker};

const LONGEST_NAME_SHOWN: usize = 100;

pub struct Writing<'a> {
    pub schema: &'a Schema,
    /// `None` unless the schema is derived from the record's own.
    pub derived: Option<&'a Derived>,
    /// Empty if no bytes can be kept.
    pub view: &'a str,
    /// `None` unless the record was read in the format that it is written in.
    pub original: Option<Original<'a>>,
    /// Read from the original when first needed.
    pub stored: Option<StoredValues>,
    /// The types of the targets that a `date` field is copied to.
    pub date_targets: &'a BTreeSet<TypeId>,
    /// Whether this is a part of a record that may yet gain its other fields.
    pub allows_absent: bool,
    /// Whether it may yet lose the members that have no field.
    pub allows_strays: bool,
    pub limit: WorkLimit,
    pub out: &'a mut Vec<u8>,
    /// Where the record starts in `out`.
    pub start: usize,
}

/// For each field, its member.
pub type Members<'n, 'a> = SmallVec<[Option<&'n Json<'a>>; 32]>;

impl<'a> Writing<'a> {
    pub fn step(&mut self) -> Result<()> {
        self.limit.step(self.out.len() - self.start)
    }

    pub fn is_from_view(&self, node: &Json<'_>) -> bool {
        self.view.as_bytes().as_ptr_range().contains(&node.original_text().as_ptr())
    }

    /// Whether the bytes that the value was read from can be written as they are.
    pub fn is_untouched(&self, node: &Json<'_>, ty: TypeId) -> bool {
        self.is_from_view(node)
            && !node.is_edited()
            && self.derived.is_some_and(|derived| !derived.is_changed(ty))
    }

    /// Where the value stood in the view, unless the job made it.
    pub fn offset_in_view(&self, node: &Json<'_>) -> Option<usize> {
        self.original.and_then(|original| original.copies.offset_in(original.view, node))
    }

    /// How the value was stored, unless the job made it.
    pub fn stored(&mut self, node: &Json<'_>) -> Result<Option<StoredValue<'_>>> {
        let Some((original, offset)) = self.original.zip(self.offset_in_view(node)) else {
            return Ok(None);
        };
        if self.stored.is_none() {
            let bounds = self.limit.bounds;
            self.stored =
                Some(original.decoder.stored_values(original.bytes, self.derived, bounds)?);
        }
        Ok(self.stored.as_ref().and_then(|stored| stored.at(offset)))
    }

    /// Writes the bytes that the value had, if it was stored as this very scalar. Gives whether it was.
    pub fn copy_stored(&mut self, node: &Json<'_>, scalar: Scalar) -> Result<bool> {
        let Some(original) = self.original.filter(|_| !survives_json(scalar)) else {
            return Ok(false);
        };
        let input = original.decoder.schema();
        let bytes = match self.stored(node)? {
            Some(stored) if matches!(input[stored.ty], Type::Scalar(own) if own == scalar) => {
                SmallVec::<[u8; 32]>::from_slice(stored.bytes)
            }
            _ => return Ok(false),
        };
        self.out.extend(bytes);
        Ok(true)
    }

    /// The value to store for this JSON under the scalar `ty`.
    pub fn convert<'n>(&self, node: &Json<'n>, ty: TypeId, scalar: Scalar) -> Result<Raw<'n>> {
        if scalar.is_time()
            && self.date_targets.contains(&ty)
            && let Some(date) = search_date(node, scalar.meaning)
        {
            return scalar.convert(&Json::trusted(&date)).map(Raw::into_owned);
        }
        scalar.convert(node)
    }

    /// The schema that the view was read by.
    pub fn input(&self) -> &'a Schema {
        self.derived.map_or(self.schema, |derived| &derived.input)
    }

    /// Passes over the values that the view was read from.
    pub fn skipper(&self) -> Reading<'a> {
        let simple_types = self.derived.map_or(&[][..], |derived| &derived.simple_types);
        Reading { simple_types, ..Reading::skipper(self.input()) }
    }

    /// Which fields of the outermost record the view leaves out.
    pub fn hidden(&self, root: TypeId) -> &'a Hidden {
        self.derived.map_or(&NONE_HIDDEN, |derived| derived.hidden(root))
    }

    /// Runs `write` one level down, in an array or an object.
    pub fn within(
        &mut self,
        node: &Json<'_>,
        shape: Shape,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if node.shape() != shape {
            let fix = match node.shape() {
                Shape::Array => "; a new field takes one with `type: json`",
                _ => "",
            };
            return Err(CodecError::mismatch(format!(
                "{} does not fit {shape}{fix}",
                node.shape()
            )));
        }
        self.limit.open(node)?;
        self.limit.descend()?;
        let written = write(self);
        self.limit.ascend();
        written
    }

    #[inline(always)]
    pub fn members<'n, 'j>(
        &self,
        node: &'n Json<'j>,
        record: &RecordType,
    ) -> Result<Members<'n, 'j>> {
        let mut members = Members::from_elem(None, record.fields().len());
        let mut later_fields = record.fields().iter().enumerate();
        for child in node.children() {
            // Members mostly stand in the order of their fields, which spares hashing their names.
            let in_order = later_fields.find(|(_, field)| field.name.quoted() == child.name);
            match in_order.map(|(at, _)| at).or_else(|| record.position(&child.plain_name())) {
                Some(position) => members[position] = Some(&child.value),
                None if self.may_leave_out(&child.value) => {}
                None => return Err(no_place_for(&child.plain_name())),
            }
        }
        Ok(members)
    }

    /// For a member that has no field. One without a value adds none to its index's mapping.
    pub fn may_leave_out(&self, value: &Json<'_>) -> bool {
        self.allows_strays || (self.derived.is_some() && holds_no_value(&value.text()))
    }

    /// For each child of a value from the view, its position among those that were read.
    pub fn origins(&mut self, node: &Json<'_>) -> Result<Vec<Option<usize>>> {
        let original = Json::trusted(node.original_text());
        self.limit.open(&original)?;
        let mut origins = Vec::new();
        for child in node.children() {
            let found = original
                .children()
                .binary_search_by_key(&child.value.original_text().as_ptr(), |original| {
                    original.value.original_text().as_ptr()
                });
            origins.push(found.ok());
        }
        Ok(origins)
    }

    /// Writes the value by the branch that suits it best. `write` gets that branch's position.
    pub fn first_fit(
        &mut self,
        node: &Json<'_>,
        branches: &[TypeId],
        mut write: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        let shape = node.shape();
        let start = self.out.len();
        let mut first_error = None;
        for wanted in [Fit::AsItIs, Fit::Converted, Fit::AsOnlyElement] {
            for (position, branch) in branches.iter().enumerate() {
                if fit(&self.schema[*branch], shape) != Some(wanted) {
                    continue;
                }
                match write(self, position) {
                    Err(error) if error.is_mismatch() => _ = first_error.get_or_insert(error),
                    done => return done,
                }
                self.out.truncate(start);
            }
        }
        Err(first_error.unwrap_or_else(|| not_null(shape)))
    }
}

/// Whether it is made of nulls, arrays and objects alone, as `{"a":[]}` is.
fn holds_no_value(text: &str) -> bool {
    let (mut strings, mut is_after_string) = (StringTracker::default(), false);
    for byte in text.bytes() {
        match byte {
            _ if strings.is_in_string(byte) => is_after_string = true,
            _ if byte.is_ascii_whitespace() => {}
            b':' => is_after_string = false,
            _ if is_after_string || !b"null[]{},".contains(&byte) => return false,
            _ => {}
        }
    }
    !is_after_string
}

/// Whether it is neither null nor an array. A document has such a value where others have an
/// array, and its index cannot tell the two apart.
pub fn is_one_value(node: &Json<'_>) -> bool {
    !matches!(node.shape(), Shape::Null | Shape::Array)
}

pub fn array_of_one<'a>(node: &Json<'a>) -> Json<'a> {
    let mut array = Json::empty_array();
    array.append(Child { name: "", value: node.clone() });
    array
}

/// How a branch may take a value.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    AsItIs,
    Converted,
    AsOnlyElement,
}

#[inline]
fn fit(branch: &Type, shape: Shape) -> Option<Fit> {
    match branch {
        _ if is_meant_for(branch, shape) => Some(Fit::AsItIs),
        Type::Null => None,
        Type::Array(_) => Some(Fit::AsOnlyElement),
        _ => Some(Fit::Converted),
    }
}

fn is_meant_for(branch: &Type, shape: Shape) -> bool {
    match branch {
        Type::Null => shape == Shape::Null,
        Type::Scalar(scalar) => scalar.is_meant_for(shape),
        Type::Enum(_) => shape == Shape::String,
        Type::Array(_) => shape == Shape::Array,
        Type::Map { .. } | Type::Record(_) => shape == Shape::Object,
        Type::Any | Type::Union(_) | Type::All(_) | Type::Wrapper(_) => true,
    }
}

pub fn not_null(shape: Shape) -> CodecError {
    CodecError::mismatch(format!("{shape} does not fit a field that is always null"))
}

pub fn no_place_for(name: &str) -> CodecError {
    let name: String = name.chars().take(LONGEST_NAME_SHOWN).collect();
    CodecError::mismatch(format!(
        "the schema has no field {name:?}; add it to the schema, or name it in output.remove"
    ))
}

pub fn no_value_for(name: &str) -> CodecError {
    CodecError::mismatch("the schema requires it, and the record has no value").below(name)
}

pub fn no_such_symbol() -> CodecError {
    CodecError::mismatch("the value is not one of its enum's names")
}
