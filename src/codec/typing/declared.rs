//! Converts a value in a JSON record to its target's `type`, without loss or not at all.

use super::connect::{ConnectSchema, respell};
use super::dates;
use super::edits::Edits;
use super::rounding::check_float;
use crate::codec::changes::Write;
use crate::codec::error::Result;
use crate::codec::scalar::{Meaning, NANOS, Scalar, Wire};
use crate::record::ValueType;
use crate::record::json::{Json, Shape};

pub struct DeclaredType<'a> {
    pub write: &'a Write,
    /// Given if the record came in Kafka Connect's envelope.
    pub connect: Option<&'a ConnectSchema>,
}

impl DeclaredType<'_> {
    /// For a value that is about to be written, which under `append` may be a single element.
    pub fn convert_one(&self, value: &Json<'_>, edits: &mut Edits<'_>) -> Result<()> {
        let write = self.write;
        match &write.value_type {
            ValueType::Array(element) if write.appends && value.shape() != Shape::Array => {
                self.convert(value, element, edits)
            }
            _ => self.convert_target(value, edits),
        }
    }

    /// For what stands at the target in the end. Under `append`, a plain `type` is that of the elements.
    pub fn convert_target(&self, value: &Json<'_>, edits: &mut Edits<'_>) -> Result<()> {
        let Write { value_type: ty, appends, .. } = self.write;
        if *appends && value.shape() == Shape::Array && !matches!(ty, ValueType::Array(_)) {
            return self.convert_elements(value, ty, edits);
        }
        self.convert(value, ty, edits)
    }

    fn convert_elements(
        &self,
        array: &Json<'_>,
        ty: &ValueType,
        edits: &mut Edits<'_>,
    ) -> Result<()> {
        edits.for_each_written_child(array, |_, element, edits| self.convert(element, ty, edits))
    }

    fn convert(&self, value: &Json<'_>, ty: &ValueType, edits: &mut Edits<'_>) -> Result<()> {
        let scalar = match (ty, value.shape()) {
            (_, Shape::Null) => return Ok(()),
            (ValueType::Array(ty), Shape::Array) => return self.convert_elements(value, ty, edits),
            (ValueType::Array(ty), _) => {
                return edits.wrap_in_array(value, |edits| self.convert(value, ty, edits));
            }
            (ValueType::String, _) => Scalar::plain(Wire::Text),
            (ValueType::Long, _) => Scalar::plain(Wire::Int64),
            (ValueType::Double, _) => Scalar::plain(Wire::Double),
            (ValueType::Boolean, _) => Scalar::plain(Wire::Boolean),
            (ValueType::Timestamp, _) => {
                Scalar { wire: Wire::Text, meaning: Meaning::Instant(NANOS) }
            }
            (&ValueType::Decimal { precision, scale }, _) => {
                Scalar { wire: Wire::Bytes, meaning: Meaning::Decimal { precision, scale } }
            }
            _ => return Ok(()),
        };
        let source = match self.connect {
            Some(schema) => schema.source_of(value, edits)?.and_then(|field| field.scalar()),
            None => None,
        };
        let respelt = match (ty, self.write.dates.first()) {
            (ValueType::Timestamp, Some(date)) => dates::respell(value, &date.format)?,
            _ => source.map_or(Ok(None), |source| respell(value, source, scalar))?,
        };
        let raw = match (&respelt, ty, value.shape()) {
            (Some(text), ..) => scalar.convert(&Json::trusted(text))?,
            (None, ValueType::String, Shape::String) => return Ok(()),
            (None, ValueType::Double, Shape::Number) => {
                return check_float(value, Wire::Double, self.write.is_calculated);
            }
            (None, ..) => scalar.convert(value)?,
        };
        let mut text = String::new();
        scalar.show(&raw, &mut text);
        edits.replace(value, text)
    }
}
