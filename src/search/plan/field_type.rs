//! The one table of the server's field types.

use super::form::{Form, Scale};
use crate::record::ValueType;

pub struct FieldType {
    /// How to ask for it.
    pub class: Class,
    /// How inlay can compare its values, unless the field's parameters prevent that.
    pub form: Option<Form>,
    /// The type of a copy of it, in the default format.
    pub copied_as: ValueType,
}

/// Field types, as far as they need different treatment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Id,
    Index,
    Keyword,
    /// Has the same value in all documents of an index.
    Constant,
    /// Indexed by its words, so that hits have to be checked where the whole value counts.
    Text,
    /// Indexed by a simplified form of its value, so that hits have to be checked.
    Completion,
    /// Signed, of so many bits.
    Integer(u32),
    Number,
    Boolean,
    Date {
        nanos: bool,
    },
    Ip,
    Geo,
    Object,
    /// A type whose term query is known to mean equality, or for a range, containment.
    Other,
    Unknown,
}

impl FieldType {
    pub fn named(name: &str) -> Self {
        use ValueType::{Boolean, Decimal, Double, Json, Long, String, Timestamp};

        let row = |class, form, copied_as| Self { class, form, copied_as };
        let scalar = |scale| Some(Form::Scalar(scale));
        let integer = |bits| row(Class::Integer(bits), scalar(Scale::Integer(bits)), Long);
        let date =
            |nanos, copied_as| row(Class::Date { nanos }, scalar(Scale::Date { nanos }), copied_as);
        // Ranges, shapes and flattened objects have several spellings, so they are copied as JSON.
        let range = |class, scale| row(class, Some(Form::Range(scale)), Json);
        match name {
            "_id" => row(Class::Id, Some(Form::Id), Json),
            "_index" => row(Class::Index, Some(Form::Index), Json),
            "keyword" => row(Class::Keyword, Some(Form::Keyword { is_lower_case: false }), String),
            "constant_keyword" => row(Class::Constant, None, String),
            "wildcard" | "version" => row(Class::Other, None, String),
            "text" | "match_only_text" | "search_as_you_type" => row(Class::Text, None, String),
            "annotated_text" => row(Class::Text, None, Json),
            "completion" => row(Class::Completion, None, Json),
            "long" => integer(64),
            "integer" => integer(32),
            "short" => integer(16),
            "byte" => integer(8),
            "unsigned_long" => row(Class::Number, None, Decimal { precision: 20, scale: 0 }),
            "double" => row(Class::Number, scalar(Scale::Double), Double),
            "float" => row(Class::Number, scalar(Scale::Float), Double),
            "half_float" | "scaled_float" => row(Class::Number, None, Double),
            "boolean" => row(Class::Boolean, scalar(Scale::Boolean), Boolean),
            "date" => date(false, Timestamp),
            "date_nanos" => date(true, String),
            "ip" => row(Class::Ip, scalar(Scale::Ip), String),
            "long_range" => range(Class::Other, Scale::Integer(64)),
            "integer_range" => range(Class::Other, Scale::Integer(32)),
            "double_range" => range(Class::Other, Scale::Double),
            "float_range" => range(Class::Other, Scale::Float),
            "date_range" => range(Class::Date { nanos: false }, Scale::Date { nanos: false }),
            "ip_range" => range(Class::Ip, Scale::Ip),
            "geo_shape" | "geo_point" => row(Class::Geo, None, Json),
            "object" | "nested" => row(Class::Object, None, Json),
            "flattened" | "flat_object" | "join" => row(Class::Other, None, Json),
            "binary" => row(Class::Unknown, None, String),
            "rank_feature" => row(Class::Unknown, None, Double),
            "dense_vector" | "knn_vector" => row(Class::Unknown, None, ValueType::array_of(Double)),
            _ => row(Class::Unknown, None, Json),
        }
    }
}

impl Class {
    /// Whether the index holds something else than its whole values.
    pub fn is_analysed(self) -> bool {
        matches!(self, Self::Text | Self::Completion)
    }
}
