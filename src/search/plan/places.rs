//! What takes the place of a `{$path: …}`. It is built anew as that place's kind of value, or refused.

use serde_json::{Map, Value, json};

use super::{MappedField, clause, geo};
use crate::record::json::{self, Json, MAX_DEPTH, Shape};
use crate::record::{Kind, Rejection};
use crate::rules::{Coordinate, Part, Takes};

/// Each takes about 100 bytes while its search is built.
const MAX_VALUES: usize = 65_536;

pub fn value(
    coordinate: &Coordinate,
    field: &MappedField,
    part: Part<'_>,
) -> Result<Value, Rejection> {
    let data = || match part {
        Part::Text(text) => Ok(text.into()),
        _ => Rebuilder { left_out: &field.percolators, room: MAX_VALUES }.value(
            part.text(),
            Some(""),
            0,
        ),
    };
    match coordinate.takes() {
        None | Some(Takes::Scalar) => clause::value_for_query(coordinate, field, part),
        Some(Takes::Text) => {
            clause::value_for_query(coordinate, field, part).map(|_| part.text().into())
        }
        Some(Takes::Point) => geo::point(part),
        Some(Takes::Vector) => vector(data()?, field),
        Some(Takes::Document) => data(),
        Some(Takes::Parameter) => {
            let parameter = data()?;
            check_parameter(&parameter).map(|()| parameter)
        }
        Some(Takes::Parameters) => {
            let parameters = data()?;
            let mut each = parameters.as_object().into_iter().flat_map(Map::values);
            each.try_for_each(check_parameter).map(|()| parameters)
        }
    }
}

/// As JSON, a value that the server takes there. `None` where that depends on the field's class.
pub fn harmless(takes: Takes, field: &MappedField) -> Option<String> {
    let json = match (takes, field.dimensions) {
        (Takes::Scalar | Takes::Text, _) => return None,
        (Takes::Point, _) => "[0,0]",
        // Its length is one, which suits every measure of similarity.
        (Takes::Vector, Some(count)) => &format!("[1{}]", ",0".repeat(count.saturating_sub(1))),
        (Takes::Vector, None) => Part::ABSENT.text(),
        (Takes::Document | Takes::Parameters, _) => "{}",
        (Takes::Parameter, _) => "0",
    };
    Some(json.to_owned())
}

fn vector(vector: Value, field: &MappedField) -> Result<Value, Rejection> {
    let numbers = vector.as_array().map_or(&[][..], Vec::as_slice);
    let fits = |number: &Value| number.as_f64().is_some_and(|number| (number as f32).is_finite());
    if numbers.is_empty() || !numbers.iter().all(fits) {
        return Err(Kind::BadKey.because("a vector is an array of numbers that fit in 32 bits"));
    }
    match field.dimensions {
        Some(count) if count != numbers.len() => Err(Kind::BadKey.because(format!(
            "the vector has a length of {}, and those of field `{}` have {count}; make it with the same model as the index's",
            numbers.len(),
            field.target
        ))),
        _ => Ok(vector),
    }
}

fn check_parameter(parameter: &Value) -> Result<(), Rejection> {
    let values = parameter.as_array().map_or(std::slice::from_ref(parameter), Vec::as_slice);
    if values.iter().any(|value| value.is_array() || value.is_object()) {
        let message = "a script's parameter is a string, a number, a boolean or a list of them";
        return Err(Kind::BadKey.because(message));
    }
    Ok(())
}

/// Reads a record's JSON into what every server can parse: a request fails as a whole on a
/// repeated name, or on half of a surrogate pair.
struct Rebuilder<'a> {
    /// Dotted names. The server would run a document's value for a percolator field as a query.
    left_out: &'a [String],
    /// How many more values it may read.
    room: usize,
}

impl Rebuilder<'_> {
    /// `path` is the value's dotted name with a dot after it, as far as that may lead to one that is left out.
    fn value(&mut self, text: &str, path: Option<&str>, depth: usize) -> Result<Value, Rejection> {
        let node = Json::trusted(text);
        if depth > MAX_DEPTH {
            return Err(Kind::TooDeep.because(format!("the value nests past {MAX_DEPTH} levels")));
        }
        if node.open_within(self.room).is_none() {
            let message = format!("it holds over {MAX_VALUES} values; select a smaller part");
            return Err(Kind::TooLarge.because(message));
        }
        self.room -= node.children().len();
        Ok(match node.shape() {
            Shape::Null => Value::Null,
            Shape::Boolean => json!(text == "true"),
            Shape::Number => number(text),
            Shape::String => string(text)?.into(),
            Shape::Array => {
                let elements = node.children().iter().map(|element| element.value.original_text());
                elements.map(|text| self.value(text, path, depth + 1)).collect::<Result<_, _>>()?
            }
            Shape::Object => {
                let mut members = Map::new();
                for member in node.children() {
                    let name = string(member.name)?;
                    // The server takes no notice of dots at the end of a name.
                    let below = path.map(|path| format!("{path}{}.", name.trim_end_matches('.')));
                    if below.as_deref().is_some_and(|below| self.is_left_out(below)) {
                        continue;
                    }
                    let below = below.filter(|below| self.leads_to_one_left_out(below));
                    let text = member.value.original_text();
                    members.insert(name, self.value(text, below.as_deref(), depth + 1)?);
                }
                members.into()
            }
        })
    }

    fn is_left_out(&self, path: &str) -> bool {
        let rest = |name: &String| path.strip_prefix(name.as_str());
        self.left_out.iter().filter_map(rest).any(|rest| rest.starts_with('.'))
    }

    fn leads_to_one_left_out(&self, path: &str) -> bool {
        self.left_out.iter().any(|name| name.starts_with(path))
    }
}

fn string(quoted: &str) -> Result<String, Rejection> {
    let text = json::unquote(quoted).map(String::from);
    text.ok_or_else(|| Kind::BadKey.because("a string holds half of a surrogate pair"))
}

/// The server reads a fraction as a double too. A number that would lose digits goes as a string.
fn number(text: &str) -> Value {
    let number = if text.contains(['.', 'e', 'E']) {
        text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from)
    } else {
        text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<u64>().map(Value::from)).ok()
    };
    number.unwrap_or_else(|| text.into())
}
