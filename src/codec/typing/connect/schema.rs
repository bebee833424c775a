//! A schema as `JsonConverter` spells it. What inlay has no use for is kept as text.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::codec::connect::{
    DECIMAL, PRECISION, SOURCE_COLUMN, TIMESTAMP, VARIABLE_SCALE_DECIMAL, decimal_meaning,
    time_meaning,
};
use crate::codec::error::{CodecError, Result};
use crate::codec::scalar::{Meaning, Scalar, Wire};
use crate::record::ValueType;
use crate::record::json::{self, Json, MAX_DEPTH, Shape};
use crate::record::path::Move;

/// Connect has no name of its own for JSON in a string.
const JSON: &str = "io.debezium.data.Json";

#[derive(Clone, Default)]
pub struct ConnectType {
    /// As JSON, in their order. Those that hold schemas are empty here.
    attributes: IndexMap<String, String, RandomState>,
    /// A struct's fields by their names, or under an empty name an array's items or a map's values.
    pub children: IndexMap<String, ConnectType, RandomState>,
    pub takes_calculated: bool,
    /// Whether a `date` field is copied here, whose values mean what they do to their index.
    pub takes_dates: bool,
}

/// The positions among [`ConnectType::children`] that lead to a schema.
pub type ChildPath = Vec<usize>;

pub struct ConnectPlace {
    pub route: ChildPath,
    /// Whether the path selects it whatever the record holds.
    pub is_certain: bool,
}

impl ConnectType {
    pub fn parse(node: &Json<'_>, depth: usize) -> Result<Self> {
        let malformed =
            || CodecError::invalid("`schema` is not one that Kafka Connect would write");
        if depth > MAX_DEPTH {
            return Err(CodecError::too_deep());
        }
        if node.shape() != Shape::Object {
            return Err(malformed());
        }
        let mut schema = Self::default();
        for member in node.children() {
            let (name, mut text) = (member.plain_name(), String::new());
            match &*name {
                "fields" => {
                    for field in member.value.children() {
                        let field = Self::parse(&field.value, depth + 1)?;
                        let name =
                            field.attributes.get("field").and_then(|name| json::unquote(name));
                        schema.children.insert(name.ok_or_else(malformed)?.into_owned(), field);
                    }
                }
                "items" | "values" => {
                    schema.children.insert(String::new(), Self::parse(&member.value, depth + 1)?);
                }
                _ => text = json::compact(member.value.original_text()),
            }
            schema.attributes.insert(name.into_owned(), text);
        }
        let has = |attribute: &&str| schema.attributes.contains_key(*attribute);
        let holders: Vec<_> = ["fields", "items", "values"].into_iter().filter(has).collect();
        match (schema.type_name(), &holders[..]) {
            ("struct", ["fields"]) | ("array", ["items"]) | ("map", ["values"]) => Ok(schema),
            ("struct" | "array" | "map", _) | (_, [_, ..]) => Err(malformed()),
            _ => Ok(schema),
        }
    }

    pub fn to_json(&self) -> String {
        let mut out = String::new();
        self.write(&mut out);
        out
    }

    fn write(&self, out: &mut String) {
        out.push('{');
        for (position, (name, text)) in self.attributes.iter().enumerate() {
            out.push_str(if position > 0 { "," } else { "" });
            json::push_quoted(out, name);
            out.push(':');
            match name.as_str() {
                "fields" => {
                    out.push('[');
                    for (position, field) in self.children.values().enumerate() {
                        out.push_str(if position > 0 { "," } else { "" });
                        field.write(out);
                    }
                    out.push(']');
                }
                "items" | "values" => self.children[0].write(out),
                _ => out.push_str(text),
            }
        }
        out.push('}');
    }

    fn optional(type_name: &str, children: Option<&str>) -> Self {
        let mut schema = Self::default();
        schema.set("type", json::quote(type_name));
        if let Some(attribute) = children {
            schema.set(attribute, "");
        }
        schema.set("optional", "true");
        schema
    }

    pub fn empty_struct() -> Self {
        Self::optional("struct", Some("fields"))
    }

    pub fn array_of(mut items: Self) -> Self {
        items.attributes.shift_remove("field");
        items.make_optional();
        let mut array = Self::optional("array", Some("items"));
        array.children.insert(String::new(), items);
        array
    }

    /// `None` unless the type is that of a single value.
    pub fn of_scalar(value_type: &ValueType) -> Option<Self> {
        let (type_name, logical_name) = match value_type {
            ValueType::String => ("string", None),
            ValueType::Bytes => ("bytes", None),
            ValueType::Long => ("int64", None),
            ValueType::Double => ("double", None),
            ValueType::Boolean => ("boolean", None),
            ValueType::Timestamp => ("int64", Some(TIMESTAMP)),
            ValueType::Decimal { .. } => ("bytes", Some(DECIMAL)),
            ValueType::Json => ("string", Some(JSON)),
            _ => return None,
        };
        let mut schema = Self::optional(type_name, None);
        if let Some(name) = logical_name {
            schema.set("name", json::quote(name));
            schema.set("version", "1");
        }
        if let ValueType::Decimal { precision, scale } = value_type {
            let parameters = format!(r#"{{"scale":"{scale}","{PRECISION}":"{precision}"}}"#);
            schema.set("parameters", parameters);
        }
        Some(schema)
    }

    fn set(&mut self, attribute: &str, json: impl Into<String>) {
        self.attributes.insert(attribute.to_owned(), json.into());
    }

    fn text_of(&self, attribute: &str) -> Option<&str> {
        self.attributes.get(attribute)?.strip_prefix('"')?.strip_suffix('"')
    }

    pub fn type_name(&self) -> &str {
        self.text_of("type").unwrap_or_default()
    }

    pub fn is_struct(&self) -> bool {
        self.type_name() == "struct"
    }

    pub fn is_array(&self) -> bool {
        self.type_name() == "array"
    }

    /// A struct's name, or a scalar's logical type.
    pub fn name(&self) -> Option<&str> {
        self.text_of("name")
    }

    pub fn is_required(&self) -> bool {
        self.attributes.get("optional").is_none_or(|optional| optional != "true")
            && !self.attributes.contains_key("default")
    }

    /// Takes away any default too, since Connect would read that in place of a missing value.
    pub fn make_optional(&mut self) {
        self.set("optional", "true");
        self.attributes.shift_remove("default");
    }

    /// The same type, for a field of another name.
    pub fn for_new_field(&self) -> Self {
        let mut copy = self.clone();
        if let Some(text) = self.attributes.get("parameters") {
            let mut parameters = Json::trusted(text);
            if let Some((position, _)) = super::member(&parameters, SOURCE_COLUMN) {
                parameters.remove(&[&[position]]);
                copy.set("parameters", parameters.text());
            }
        }
        copy
    }

    pub fn add_field(&mut self, name: &str, mut field: Self) {
        field.make_optional();
        field.set("field", json::quote(name));
        self.children.insert(name.to_owned(), field);
    }

    /// Whether a value means the same under both.
    pub fn has_type_of(&self, other: &Self) -> bool {
        let is_alike = |(name, child): (&String, &Self)| {
            other.children.get(name).is_some_and(|other| child.has_type_of(other))
        };
        self.type_name() == other.type_name()
            && self.scalar() == other.scalar()
            && self.attributes.get("keys") == other.attributes.get("keys")
            && self.children.iter().all(is_alike)
    }

    /// How many schemas it is made of.
    pub fn count(&self) -> usize {
        1 + self.children.values().map(Self::count).sum::<usize>()
    }

    /// `None` for an array, a map, and a struct that does not stand for one value.
    pub fn scalar(&self) -> Option<Scalar> {
        let wire = match self.type_name() {
            "boolean" => Wire::Boolean,
            "int8" | "int16" | "int32" => Wire::Int32,
            "int64" => Wire::Int64,
            "float" => Wire::Float,
            "double" => Wire::Double,
            "string" => Wire::Text,
            "bytes" => Wire::Bytes,
            "struct" if self.name() == Some(VARIABLE_SCALE_DECIMAL) => Wire::ScaleAndDigits,
            _ => return None,
        };
        let meaning = match (wire, self.name().unwrap_or_default()) {
            (Wire::Bytes, DECIMAL) => {
                decimal_meaning(self.parameter(PRECISION), self.parameter("scale"))
            }
            (Wire::Text, JSON) => Some(Meaning::Json),
            (Wire::Int32 | Wire::Int64, name) => time_meaning(name),
            _ => None,
        };
        Some(Scalar { wire, meaning: meaning.unwrap_or(Meaning::Plain) })
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        let parameters = Json::trusted(self.attributes.get("parameters")?);
        Some(super::member(&parameters, name)?.1.original_text().trim_matches('"'))
    }

    pub fn at(&self, route: &[usize]) -> &Self {
        route.iter().fold(self, |schema, position| &schema.children[*position])
    }

    pub fn at_mut(&mut self, route: &[usize]) -> &mut Self {
        route.iter().fold(self, |schema, position| &mut schema.children[*position])
    }

    /// Where a path may lead. `..` leads nowhere, and the finished record then decides.
    pub fn select(&self, moves: &[Move]) -> Vec<ConnectPlace> {
        let mut found = Vec::new();
        self.follow(moves, ConnectPlace { route: Vec::new(), is_certain: true }, &mut found);
        found
    }

    fn follow(&self, moves: &[Move], at: ConnectPlace, found: &mut Vec<ConnectPlace>) {
        let Some((step, rest)) = moves.split_first() else { return found.push(at) };
        let (is_struct, is_array) = (self.is_struct(), self.is_array());
        if *step == Move::Predicate && !is_array {
            return self.follow(rest, ConnectPlace { is_certain: false, ..at }, found);
        }
        for (position, (name, child)) in self.children.iter().enumerate() {
            let below = |is_certain: bool| ConnectPlace {
                route: [&at.route[..], &[position]].concat(),
                is_certain: at.is_certain && is_certain,
            };
            match step {
                Move::Children => child.follow(rest, below(true), found),
                Move::Members(names) if is_struct && names.contains(name) => {
                    child.follow(rest, below(true), found)
                }
                Move::Members(_) if self.type_name() == "map" => {
                    child.follow(rest, below(false), found)
                }
                Move::SomeElements | Move::Predicate if is_array => {
                    child.follow(rest, below(false), found)
                }
                Move::Descendants(wanted) => {
                    if wanted.as_ref().is_none_or(|wanted| is_struct && wanted == name) {
                        child.follow(rest, below(true), found);
                    }
                    child.follow(moves, below(true), found);
                }
                _ => {}
            }
        }
    }
}
