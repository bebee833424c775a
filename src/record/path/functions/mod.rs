//! The functions of record paths, and how they treat missing values.

mod arithmetic;
mod bytes;
mod convert;
mod date;
mod kafka;
mod table;
mod text;

use regex::Regex;
use smallvec::smallvec;

use super::number::{Operation, Reduction};
use super::value::Values;
use super::{Cursor, Expression, Path, Scope, Value};
use crate::record::Rejection;
use crate::record::json::{self, Json, Shape};
pub use bytes::BytesAs;
pub use convert::ValueConversion;
pub use text::Transform;

#[derive(Debug)]
pub enum Function {
    /// Applies to each value of the first argument.
    Transform(Transform),
    /// The same, from and to any kind of value.
    Convert(ValueConversion),
    /// Holds if any value of the first argument passes.
    Test(TextTest),
    IsEmpty,
    IsBlank,
    Not,
    Or,
    Concat,
    Join,
    Coalesce,
    Count,
    Arithmetic(Operation),
    DivideToPlaces,
    Reduce(Reduction),
    Now,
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
    KafkaKeyBytes,
    KafkaHeader,
    KafkaHeaderBytes,
    KafkaTopic,
    KafkaTimestamp,
}

#[derive(Debug)]
pub enum TextTest {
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
            Self::KafkaKey(_)
                | Self::KafkaKeyBytes
                | Self::KafkaHeader
                | Self::KafkaHeaderBytes
                | Self::KafkaTopic
                | Self::KafkaTimestamp
        )
    }
}

/// A function's arguments, and where they are evaluated.
pub(super) struct FunctionCall<'c, 'a> {
    pub arguments: &'c [Expression],
    pub at: &'c Cursor<'c, 'a>,
    pub scope: &'c Scope<'a>,
}

impl<'a> FunctionCall<'_, 'a> {
    pub fn apply(&self, function: &Function) -> Result<Values<'a>, Rejection> {
        let Self { arguments, at, scope } = *self;
        debug_assert!(
            !arguments.is_empty() || function.reads_envelope() || matches!(function, Function::Now),
            "parsing counts the arguments"
        );
        let envelope = &scope.envelope;
        let verdict = |holds: bool| Ok(smallvec![holds.into()]);
        let optional = |value: Option<Value<'a>>| Ok(Values::from_iter(value));
        match function {
            Function::Transform(transform) => self.map_first(|value, parameters| {
                Ok(Value::Text(transform.apply(&value.scalar_text()?, parameters)?.into()))
            }),
            Function::Convert(conversion) => self.map_first(|value, parameters| {
                let value = if conversion.takes_number() { scope.counted(value) } else { value };
                conversion.apply(value, parameters, |value| {
                    Ok(arguments[0].gives_kafka_bytes() || bytes::is_bytes(value, at, scope)?)
                })
            }),
            Function::Arithmetic(operation) => {
                optional(self.calculate(*operation)?.map(Value::from))
            }
            Function::DivideToPlaces => optional(self.divide_to_places()?.map(Value::from)),
            Function::Reduce(reduction) => optional(self.reduce(*reduction)?),
            Function::Now => optional(envelope.now.map(Value::from)),
            Function::ArrayOf => self.array_of(),
            Function::ObjectOf { as_text } => self.object_of(*as_text),
            Function::FieldName => self.field_names(),
            Function::Outcome { lookup, of_this_element, .. } => {
                Ok(scope.outcomes_of(*lookup, *of_this_element))
            }
            Function::Test(test) => {
                let Some(parameters) = self.texts(&arguments[1..])? else { return verdict(false) };
                let passes = |value: &Value<'_>| {
                    value.scalar_text().is_ok_and(|text| test.passes(&text, &parameters[0]))
                };
                verdict(scope.flatten(self.argument(0)?)?.iter().any(passes))
            }
            Function::IsEmpty => verdict(are_void(&self.argument(0)?, str::is_empty)),
            Function::IsBlank => {
                verdict(are_void(&self.argument(0)?, |text| text.trim().is_empty()))
            }
            Function::Not => verdict(!arguments[0].holds(at, scope)?),
            Function::Or => {
                let mut verdicts = arguments.iter().map(|test| test.holds(at, scope));
                verdict(verdicts.find(|held| *held != Ok(false)).unwrap_or(Ok(false))?)
            }
            Function::Concat => {
                optional(self.texts(arguments)?.map(|parts| Value::Text(parts.concat().into())))
            }
            Function::Join => self.join(),
            Function::Coalesce => {
                Ok(self.first_given()?.map_or(Values::new(), |(_, values)| values))
            }
            Function::Count => {
                optional(Some(Value::Json(self.argument(0)?.len().to_string().into())))
            }
            Function::KafkaKey(None) => match envelope.decoded_key {
                Some(key) => {
                    optional(Value::of(&Json::trusted(key.as_ref().map_err(Clone::clone)?)))
                }
                None => kafka::text(envelope.key, &kafka::KEY),
            },
            Function::KafkaKey(Some(path)) => kafka::select_in_key(path, scope),
            Function::KafkaKeyBytes => optional(envelope.key.map(bytes::as_base64)),
            Function::KafkaHeader => kafka::text(self.header()?, &kafka::HEADER),
            Function::KafkaHeaderBytes => optional(self.header()?.map(bytes::as_base64)),
            Function::KafkaTopic => optional(envelope.topic.map(|topic| Value::Text(topic.into()))),
            Function::KafkaTimestamp => optional(envelope.timestamp.map(Value::from)),
        }
    }

    fn argument(&self, position: usize) -> Result<Values<'a>, Rejection> {
        self.arguments[position].evaluate(self.at, self.scope)
    }

    /// The text of each of these arguments, or `None` if any is missing.
    fn texts(&self, arguments: &[Expression]) -> Result<Option<Vec<String>>, Rejection> {
        arguments.iter().map(|argument| argument.single_text(self.at, self.scope)).collect()
    }

    /// The position of the first argument that gives any values, with those.
    pub fn first_given(&self) -> Result<Option<(usize, Values<'a>)>, Rejection> {
        for position in 0..self.arguments.len() {
            let values = self.argument(position)?;
            if !values.is_empty() {
                return Ok(Some((position, values)));
            }
        }
        Ok(None)
    }

    /// Maps each value of the first argument, given the texts of the others.
    fn map_first(
        &self,
        map: impl Fn(Value<'a>, &[String]) -> Result<Value<'a>, Rejection>,
    ) -> Result<Values<'a>, Rejection> {
        let mut mapped = Values::new();
        let Some(parameters) = self.texts(&self.arguments[1..])? else { return Ok(mapped) };
        for value in self.argument(0)? {
            let result = map(value, &parameters)?;
            self.scope.spend(result.size() / 16)?;
            if result.shape() != Shape::Null {
                mapped.push(result);
            }
        }
        Ok(mapped)
    }

    /// The value of the last Kafka header that the argument names.
    fn header(&self) -> Result<Option<&'a [u8]>, Rejection> {
        let named = self.texts(self.arguments)?.zip(self.scope.envelope.headers);
        Ok(named.and_then(|(name, headers)| headers.last(&name[0])))
    }

    fn array_of(&self) -> Result<Values<'a>, Rejection> {
        let mut elements = Values::new();
        for position in 0..self.arguments.len() {
            elements.extend(self.argument(position)?);
        }
        if elements.is_empty() {
            return Ok(elements);
        }
        Ok(smallvec![Value::array_of(elements, self.scope.room())?])
    }

    /// A value that is nothing becomes null.
    fn object_of(&self, as_text: bool) -> Result<Values<'a>, Rejection> {
        let Self { arguments, at, scope } = *self;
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

    fn field_names(&self) -> Result<Values<'a>, Rejection> {
        let mut names = Values::new();
        if let Expression::Path(path) = &self.arguments[0] {
            path.walk(self.at, self.scope, &mut |selected| {
                names.extend(selected.member_name().map(|name| Value::Json(name.into())));
                Ok(())
            })?;
        }
        Ok(names)
    }

    fn join(&self) -> Result<Values<'a>, Rejection> {
        let Some(separator) = self.texts(&self.arguments[..1])? else { return Ok(Values::new()) };
        let mut parts = Vec::new();
        for position in 1..self.arguments.len() {
            let values = self.scope.flatten(self.argument(position)?)?;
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
}

impl TextTest {
    fn passes(&self, text: &str, parameter: &str) -> bool {
        match self {
            Self::Contains => text.contains(parameter),
            Self::StartsWith => text.starts_with(parameter),
            Self::EndsWith => text.ends_with(parameter),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

fn are_void(values: &[Value<'_>], is_void_text: fn(&str) -> bool) -> bool {
    values.iter().all(|value| match value.text() {
        Ok(text) if value.is_container() => text[1..text.len() - 1].trim_ascii().is_empty(),
        text => text.is_ok_and(|text| is_void_text(&text)),
    })
}
