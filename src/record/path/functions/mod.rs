//! The functions of record paths, and how they treat missing values.

mod bytes;
mod convert;
mod date;
mod kafka;
mod number;
mod table;
mod text;

use regex::Regex;
use smallvec::smallvec;

use super::value::Values;
use super::{Cursor, Expression, Path, Scope, Value};
use crate::record::Rejection;
use crate::record::json::{self, Json, Shape};
pub use convert::Conversion;
pub use number::{Number, Operation};
use text::Transform;

#[derive(Debug)]
pub enum Function {
    /// Applies to each value of the first argument.
    Transform(Transform),
    /// The same, from and to any kind of value.
    Convert(Conversion),
    /// Holds if any value of the first argument passes.
    Test(Test),
    IsEmpty,
    IsBlank,
    Not,
    Or,
    Concat,
    Join,
    Coalesce,
    Count,
    Arithmetic(Operation),
    ArrayOf,
    ObjectOf {
        as_text: bool,
    },
    FieldName,
    /// `lookup` is its position in the configuration.
    Outcome {
        lookup: usize,
        has_each: bool,
        of_this_element: bool,
    },
    KafkaKey(Option<Path>),
    KafkaHeader,
    KafkaTopic,
    KafkaTimestamp,
}

#[derive(Debug)]
pub enum Test {
    Contains,
    StartsWith,
    EndsWith,
    Regex(Regex),
}

impl Function {
    pub fn is_test(&self) -> bool {
        matches!(self, Self::Test(_) | Self::IsEmpty | Self::IsBlank | Self::Not | Self::Or)
    }

    pub fn reads_envelope(&self) -> bool {
        matches!(
            self,
            Self::KafkaKey(_) | Self::KafkaHeader | Self::KafkaTopic | Self::KafkaTimestamp
        )
    }

    pub(super) fn call<'a>(
        &self,
        arguments: &[Expression],
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Values<'a>, Rejection> {
        let argument = |position: usize| arguments[position].evaluate(at, scope);
        let texts = |arguments| single_texts(arguments, at, scope);
        let verdict = |holds: bool| Ok(smallvec![holds.into()]);
        match self {
            Self::Transform(transform) => {
                let Some(parameters) = texts(&arguments[1..])? else {
                    return Ok(Values::new());
                };
                let apply = |value: &Value<'_>| {
                    let result = transform.apply(&value.scalar_text()?, &parameters)?;
                    scope.spend(result.len() / 16)?;
                    Ok(Value::Text(result.into()))
                };
                argument(0)?.iter().map(apply).collect()
            }
            Self::Convert(conversion) => {
                let Some(parameters) = texts(&arguments[1..])? else {
                    return Ok(Values::new());
                };
                let mut converted = Values::new();
                for value in argument(0)? {
                    let result = conversion
                        .apply(value, &parameters, |value| bytes::is_bytes(value, at, scope))?;
                    scope.spend(result.size() / 16)?;
                    converted.extend(Some(result).filter(|value| value.shape() != Shape::Null));
                }
                Ok(converted)
            }
            Self::Arithmetic(operation) => Ok(calculate(*operation, arguments, at, scope)?
                .into_iter()
                .map(Value::from)
                .collect()),
            Self::ArrayOf => array_of(arguments, at, scope),
            Self::ObjectOf { as_text } => object_of(arguments, *as_text, at, scope),
            Self::FieldName => field_names(&arguments[0], at, scope),
            Self::Outcome { lookup, of_this_element, .. } => {
                Ok(scope.outcomes_of(*lookup, *of_this_element))
            }
            Self::Test(test) => {
                let Some(parameters) = texts(&arguments[1..])? else {
                    return verdict(false);
                };
                let passes = |value: &Value<'_>| {
                    value.scalar_text().is_ok_and(|text| test.passes(&text, &parameters[0]))
                };
                verdict(scope.flatten(argument(0)?)?.iter().any(passes))
            }
            Self::IsEmpty => {
                verdict(argument(0)?.iter().all(|value| is_void(value, str::is_empty)))
            }
            Self::IsBlank => verdict(
                argument(0)?.iter().all(|value| is_void(value, |text| text.trim().is_empty())),
            ),
            Self::Not => verdict(!arguments[0].holds(at, scope)?),
            Self::Or => verdict(arguments.iter().try_fold(false, |held, test| {
                Ok::<_, Rejection>(held || test.holds(at, scope)?)
            })?),
            Self::Concat => Ok(texts(arguments)?
                .map(|parts| Value::Text(parts.concat().into()))
                .into_iter()
                .collect()),
            Self::Join => join(arguments, at, scope),
            Self::Coalesce => {
                let mut candidates = (0..arguments.len()).map(argument);
                candidates
                    .find(|values| !values.as_ref().is_ok_and(Values::is_empty))
                    .unwrap_or(Ok(Values::new()))
            }
            Self::Count => Ok(smallvec![Value::Json(argument(0)?.len().to_string().into())]),
            Self::KafkaKey(None) => match scope.envelope.decoded_key {
                Some(key) => Ok(Value::of(&Json::trusted(key.as_ref().map_err(Clone::clone)?))
                    .into_iter()
                    .collect()),
                None => kafka::text(scope.envelope.key, "key"),
            },
            Self::KafkaKey(Some(path)) => kafka::select_in_key(path, scope),
            Self::KafkaHeader => {
                let named = texts(arguments)?.zip(scope.envelope.headers);
                kafka::text(named.and_then(|(name, headers)| headers.last(&name[0])), "header")
            }
            Self::KafkaTopic => kafka::text(scope.envelope.topic.map(str::as_bytes), "topic"),
            Self::KafkaTimestamp => Ok(scope
                .envelope
                .timestamp
                .iter()
                .map(|ms| Value::Json(ms.to_string().into()))
                .collect()),
        }
    }
}

impl Test {
    fn passes(&self, text: &str, parameter: &str) -> bool {
        match self {
            Self::Contains => text.contains(parameter),
            Self::StartsWith => text.starts_with(parameter),
            Self::EndsWith => text.ends_with(parameter),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

/// The text of each argument, or `None` if any is missing.
fn single_texts<'a>(
    arguments: &[Expression],
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<Option<Vec<String>>, Rejection> {
    arguments.iter().map(|argument| argument.single_text(at, scope)).collect()
}

/// `None` if an argument is missing.
fn calculate<'a>(
    operation: Operation,
    arguments: &[Expression],
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<Option<Number>, Rejection> {
    // An inner result stays a number: as text, the quotient `3` of 6.0 and 2 would pass for whole.
    let operand = |argument: &Expression| match argument {
        Expression::Call(Function::Arithmetic(inner), arguments) => {
            calculate(*inner, arguments, at, scope).transpose()
        }
        other => other.single_value(at, scope).transpose().map(|value| Number::read(&value?)),
    };
    match (operand(&arguments[0]), operand(&arguments[1])) {
        (Some(left), Some(right)) => operation.apply(left?, right?).map(Some),
        _ => Ok(None),
    }
}

fn array_of<'a>(
    arguments: &[Expression],
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<Values<'a>, Rejection> {
    let mut elements = Values::new();
    for argument in arguments {
        elements.extend(argument.evaluate(at, scope)?);
    }
    if elements.is_empty() {
        return Ok(elements);
    }
    Ok(smallvec![Value::array_of(elements, scope.room())?])
}

/// A value that is nothing becomes null.
fn object_of<'a>(
    arguments: &[Expression],
    as_text: bool,
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<Values<'a>, Rejection> {
    let mut members = Vec::new();
    for pair in arguments.chunks(2) {
        let Some(name) = pair[0].single_text(at, scope)? else { return Ok(Values::new()) };
        let value = match pair[1].single_value(at, scope)? {
            Some(value) if as_text => json::quote(&value.text()?).into(),
            Some(value) => value.into_json(),
            None => "null".into(),
        };
        members.push(format!("{}:{value}", json::quote(&name)));
    }
    Ok(smallvec![Value::Json(format!("{{{}}}", members.join(",")).into())])
}

fn field_names<'a>(
    path: &Expression,
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<Values<'a>, Rejection> {
    let mut names = Values::new();
    if let Expression::Path(path) = path {
        path.walk(at, scope, &mut |selected| {
            names.extend(selected.member_name().map(|name| Value::Json(name.into())));
            Ok(())
        })?;
    }
    Ok(names)
}

fn join<'a>(
    arguments: &[Expression],
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<Values<'a>, Rejection> {
    let Some(separator) = single_texts(&arguments[..1], at, scope)? else {
        return Ok(Values::new());
    };
    let mut parts = Vec::new();
    for argument in &arguments[1..] {
        let values = scope.flatten(argument.evaluate(at, scope)?)?;
        if values.is_empty() {
            return Ok(values);
        }
        for value in values {
            parts.push(value.scalar_text()?.into_owned());
        }
    }
    text::check_growth(parts.len().saturating_mul(separator[0].len()))?;
    Ok(smallvec![Value::Text(parts.join(&separator[0]).into())])
}

fn is_void(value: &Value<'_>, is_void_text: fn(&str) -> bool) -> bool {
    value.text().is_ok_and(|text| match value.shape() {
        Shape::Array | Shape::Object => text[1..text.len() - 1].trim_ascii().is_empty(),
        _ => is_void_text(&text),
    })
}
