//! Makes the values that the job wrote below `payload` fit their schema.
//!
//! `JsonConverter` checks little: it reads the text `"12"` in an `int64` as 0, and an array in a
//! `string` as null.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ConnectSchema;
use super::derive::StructAdditions;
use super::moved::{is_time, respell};
use super::schema::{ChildPath, ConnectType};
use crate::codec::error::{CodecError, Result};
use crate::codec::scalar::{Meaning, Raw, Scalar, Wire, search_date};
use crate::codec::typing::edits::Edits;
use crate::codec::typing::rounding::check_float;
use crate::record::ValueType;
use crate::record::json::{Json, MAX_DEPTH, Shape};

pub struct Conforming<'s> {
    connect: &'s ConnectSchema,
    /// Copied only for a record that needs more than the derived schema has.
    root: Cow<'s, ConnectType>,
    /// To the schema of the value that is being looked at.
    route: ChildPath,
    additions: StructAdditions,
}

impl<'s> Conforming<'s> {
    pub fn new(connect: &'s ConnectSchema, route: ChildPath) -> Self {
        let root = Cow::Borrowed(&connect.schema);
        Self { connect, root, route, additions: StructAdditions::default() }
    }

    /// `None` if the derived schema will do.
    pub fn into_amended_schema(self) -> Result<Option<ConnectType>> {
        let Cow::Owned(mut schema) = self.root else { return Ok(None) };
        self.additions.add_to_structs_of_the_same_name(&mut schema)?;
        Ok(Some(schema))
    }

    fn schema(&self) -> &ConnectType {
        self.root.at(&self.route)
    }

    /// Whether the schema, or one around it, passes the test.
    fn is_within(&self, test: fn(&ConnectType) -> bool) -> bool {
        (0..=self.route.len()).any(|length| test(self.root.at(&self.route[..length])))
    }

    pub fn conform(&mut self, value: &Json<'_>, edits: &mut Edits<'_>) -> Result<()> {
        let schema = self.schema();
        match (schema.type_name(), value.shape()) {
            (_, Shape::Null) if schema.is_required() => {
                Err(CodecError::mismatch("null does not fit a field that is not optional"))
            }
            (_, Shape::Null) => Ok(()),
            ("struct", Shape::Object) => self.conform_struct(value, edits),
            // A map whose keys are not text is spelt as an array of pairs.
            ("map", Shape::Array) => match self.connect.source_of(value, edits)? {
                Some(source) if source.has_type_of(schema) => Ok(()),
                _ => Err(CodecError::mismatch(
                    "an array fits a map only if it is a map of the same type",
                )),
            },
            ("array", Shape::Array) | ("map", Shape::Object) => edits
                .for_each_written_child(value, |_, child, edits| {
                    self.conform_child(0, child, edits)
                }),
            ("array", _) => edits.wrap_in_array(value, |edits| self.conform_child(0, value, edits)),
            (type_name, shape) => match schema.scalar() {
                Some(scalar) => self.conform_scalar(scalar, value, edits),
                None if matches!(type_name, "struct" | "map") => {
                    Err(CodecError::mismatch(format!("{shape} does not fit a {type_name}")))
                }
                None => Ok(()),
            },
        }
    }

    fn conform_child(
        &mut self,
        position: usize,
        value: &Json<'_>,
        edits: &mut Edits<'_>,
    ) -> Result<()> {
        self.route.push(position);
        let result = self.conform(value, edits);
        self.route.pop();
        result
    }

    fn conform_struct(&mut self, object: &Json<'_>, edits: &mut Edits<'_>) -> Result<()> {
        edits.for_each_written_child(object, |name, value, edits| {
            if let Some(position) = self.schema().children.get_index_of(name) {
                return self
                    .conform_child(position, value, edits)
                    .map_err(|error| error.below(name));
            }
            let field = match self.connect.source_of(value, edits)? {
                Some(source) => Some(source.for_new_field()),
                None => schema_of_value(value, edits, self.route.len())?,
            };
            let Some(field) = field else { return Ok(()) };
            self.additions.add_field(self.root.to_mut(), &self.route, name, field)?;
            self.conform_child(self.schema().children.len() - 1, value, edits)
        })?;
        // An object that the job made, or took a member from, may lack what the schema requires.
        let names: foldhash::HashSet<_> =
            object.children().iter().map(|member| member.plain_name()).collect();
        for position in 0..self.schema().children.len() {
            let field = self.schema().children.get_index(position);
            if field
                .is_some_and(|(name, field)| !names.contains(name.as_str()) && field.is_required())
            {
                self.root.to_mut().at_mut(&self.route).children[position].make_optional();
            }
        }
        Ok(())
    }

    fn is_calculated(&self, value: &Json<'_>, edits: &Edits<'_>) -> bool {
        edits.origins.is_some_and(|origins| match origins.first_write_of(value) {
            Some(write) => write.is_calculated && !write.is_from_dates,
            None => self.is_within(|schema| schema.takes_calculated),
        })
    }

    fn conform_scalar(
        &self,
        scalar: Scalar,
        value: &Json<'_>,
        edits: &mut Edits<'_>,
    ) -> Result<()> {
        let source = self.connect.source_of(value, edits)?.and_then(ConnectType::scalar);
        if source == Some(scalar) && (scalar.meaning != Meaning::Plain || scalar.wire.has_parts()) {
            let stored = edits.origins.and_then(|origins| origins.as_stored(value));
            return stored.map_or(Ok(()), |text| edits.replace(value, text));
        }
        if let (Wire::Float | Wire::Double, Shape::Number) = (scalar.wire, value.shape()) {
            let is_calculated = self.is_within(|schema| schema.takes_calculated);
            return check_float(value, scalar.wire, is_calculated);
        }
        let is_date = matches!(scalar.meaning, Meaning::Instant(_) | Meaning::Date)
            && self.is_within(|schema| schema.takes_dates);
        // Arithmetic reads a time as its count, so a number that paths give counts the field's unit.
        let is_count = is_time(scalar)
            && value.shape() == Shape::Number
            && source.map_or_else(|| self.is_calculated(value, edits), |source| !is_time(source));
        let respelt = match source {
            Some(source) => respell(value, source, scalar)?,
            None if is_date && !is_count => search_date(value, scalar.meaning),
            None => None,
        };
        let raw = match &respelt {
            Some(text) => scalar.convert(&Json::trusted(text))?,
            None if is_count => Scalar::plain(scalar.wire).convert(value)?,
            None => scalar.convert(value)?,
        };
        let fits = match (self.schema().type_name(), &raw) {
            ("int8", Raw::Integer(number)) => i8::try_from(*number).is_ok(),
            ("int16", Raw::Integer(number)) => i16::try_from(*number).is_ok(),
            (_, Raw::Float(number)) => number.is_finite(),
            (_, Raw::Double(number)) => number.is_finite(),
            (_, Raw::Text(_)) if scalar.is_meant_for(value.shape()) => return Ok(()),
            _ => true,
        };
        if !fits {
            let type_name = self.schema().type_name();
            return Err(CodecError::mismatch(format!(
                "the number is out of the range of {type_name}"
            )));
        }
        edits.replace(value, spell_stored(&raw))
    }
}

/// Connect spells a time as its count, and a decimal as the Base64 of its digits.
fn spell_stored(raw: &Raw<'_>) -> String {
    if let Raw::Scaled(scale, digits) = raw {
        return format!(r#"{{"scale":{scale},"value":"{}"}}"#, BASE64_STANDARD.encode(digits));
    }
    let mut text = String::new();
    Scalar::plain(Wire::Bytes).show(raw, &mut text);
    text
}

/// For a value that nothing gave a type. `None` if it holds nothing. A struct gains its fields later.
fn schema_of_value(
    value: &Json<'_>,
    edits: &mut Edits<'_>,
    depth: usize,
) -> Result<Option<ConnectType>> {
    if depth > MAX_DEPTH {
        return Err(CodecError::too_deep());
    }
    edits.open(value)?;
    let is_long = |number: &Json<'_>| number.original_text().parse::<i64>().is_ok();
    let children = || value.children().iter().map(|child| &child.value);
    Ok(match value.shape() {
        Shape::Null => None,
        Shape::String => ConnectType::of_scalar(&ValueType::String),
        Shape::Boolean => ConnectType::of_scalar(&ValueType::Boolean),
        Shape::Number if is_long(value) => ConnectType::of_scalar(&ValueType::Long),
        Shape::Number => ConnectType::of_scalar(&ValueType::Double),
        Shape::Object => children().next().map(|_| ConnectType::empty_struct()),
        Shape::Array => {
            // One fraction among whole numbers decides for all of them.
            let fraction = children().find(|one| one.shape() == Shape::Number && !is_long(one));
            let mut items = None;
            for element in fraction.into_iter().chain(children()) {
                items = schema_of_value(element, edits, depth + 1)?;
                if items.is_some() {
                    break;
                }
            }
            items.map(ConnectType::array_of)
        }
    })
}
