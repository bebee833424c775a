//! The functions of record paths: their names, their arguments and how they treat missing values.

mod text;

use std::borrow::Cow;

use regex::Regex;
use smallvec::smallvec;

use super::value::Values;
use super::{Cursor, Expression, Path, Scope, Value, parse};
use crate::record::json::{CHILD_SIZE, Json, Shape};
use crate::record::{Kind, Rejection};
use crate::suggest::did_you_mean;
use text::Transform;

#[derive(Debug)]
pub enum Function {
    /// Applies to each value of the first argument.
    Transform(Transform),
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
    ToString,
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

type Compile = fn(&[Expression]) -> Result<Function, String>;

const MANY: usize = usize::MAX;

/// Name, parameters, least and most arguments, and how to compile a call.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str, usize, usize, Compile)] = &[
    ("contains", "value, text", 2, 2, |_| Ok(Function::Test(Test::Contains))),
    ("startsWith", "value, text", 2, 2, |_| Ok(Function::Test(Test::StartsWith))),
    ("endsWith", "value, text", 2, 2, |_| Ok(Function::Test(Test::EndsWith))),
    ("containsRegex", "value, pattern", 2, 2, |a| Ok(Function::Test(Test::Regex(regex(literal(&a[1])?)?)))),
    ("matchesRegex", "value, pattern", 2, 2, |a| Ok(Function::Test(Test::Regex(whole_regex(literal(&a[1])?)?)))),
    ("isEmpty", "value", 1, 1, |_| Ok(Function::IsEmpty)),
    ("isBlank", "value", 1, 1, |_| Ok(Function::IsBlank)),
    ("not", "test", 1, 1, |a| predicates(a).map(|()| Function::Not)),
    ("or", "test, test, …", 1, MANY, |a| predicates(a).map(|()| Function::Or)),
    ("concat", "value, value, …", 1, MANY, |_| Ok(Function::Concat)),
    ("join", "separator, value, …", 2, MANY, |_| Ok(Function::Join)),
    ("coalesce", "value, value, …", 1, MANY, |_| Ok(Function::Coalesce)),
    ("replaceNull", "value, replacement", 2, 2, |_| Ok(Function::Coalesce)),
    ("count", "path", 1, 1, |_| Ok(Function::Count)),
    ("toString", "value", 1, 1, |_| Ok(Function::ToString)),
    ("toLowerCase", "value", 1, 1, |_| Ok(Function::Transform(Transform::Lower))),
    ("toUpperCase", "value", 1, 1, |_| Ok(Function::Transform(Transform::Upper))),
    ("trim", "value", 1, 1, |_| Ok(Function::Transform(Transform::Trim))),
    ("substring", "value, start, end", 3, 3, |a| integers(&a[1..]).map(|()| Function::Transform(Transform::Substring))),
    ("substringBefore", "value, text", 2, 2, |_| Ok(Function::Transform(Transform::Before))),
    ("substringAfter", "value, text", 2, 2, |_| Ok(Function::Transform(Transform::After))),
    ("substringBeforeLast", "value, text", 2, 2, |_| Ok(Function::Transform(Transform::BeforeLast))),
    ("substringAfterLast", "value, text", 2, 2, |_| Ok(Function::Transform(Transform::AfterLast))),
    ("replace", "value, text, replacement", 3, 3, |_| Ok(Function::Transform(Transform::Replace))),
    ("replaceRegex", "value, pattern, replacement", 3, 3, |a| Transform::replace_regex(regex(literal(&a[1])?)?, literal(&a[2]).ok()).map(Function::Transform)),
    ("padLeft", "value, length, pad", 2, 3, |a| integers(&a[1..2]).map(|()| Function::Transform(Transform::PadLeft))),
    ("padRight", "value, length, pad", 2, 3, |a| integers(&a[1..2]).map(|()| Function::Transform(Transform::PadRight))),
    ("hash", "value, algorithm", 2, 2, |a| Transform::hash(literal(&a[1])?).map(Function::Transform)),
    ("base64Encode", "value", 1, 1, |_| Ok(Function::Transform(Transform::Base64Encode))),
    ("base64Decode", "value", 1, 1, |_| Ok(Function::Transform(Transform::Base64Decode))),
    ("kafkaKey", "'/path'", 0, 1, |a| a.first().map(path_in_key).transpose().map(Function::KafkaKey)),
    ("kafkaHeader", "name", 1, 1, |_| Ok(Function::KafkaHeader)),
    ("kafkaTopic", "", 0, 0, |_| Ok(Function::KafkaTopic)),
    ("kafkaTimestamp", "", 0, 0, |_| Ok(Function::KafkaTimestamp)),
];

impl Function {
    pub(super) fn compile(name: &str, arguments: &[Expression]) -> Result<Self, String> {
        let Some((_, parameters, least, most, compile)) =
            FUNCTIONS.iter().find(|function| function.0 == name)
        else {
            let names = FUNCTIONS.iter().map(|function| function.0);
            return Err(format!("there is no function `{name}`{}", did_you_mean(name, names)));
        };
        if !(*least..=*most).contains(&arguments.len()) {
            return Err(format!("wrong number of arguments; write `{name}({parameters})`"));
        }
        compile(arguments).map_err(|reason| format!("in `{name}({parameters})`: {reason}"))
    }

    pub fn is_test(&self) -> bool {
        matches!(self, Self::Test(_) | Self::IsEmpty | Self::IsBlank | Self::Not | Self::Or)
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
            Self::Or => verdict(
                arguments
                    .iter()
                    .try_fold(false, |held, test| Ok(held || test.holds(at, scope)?))?,
            ),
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
            Self::ToString => argument(0)?
                .iter()
                .map(|value| Ok(Value::Text(value.text()?.into_owned().into())))
                .collect(),
            Self::KafkaKey(None) => utf8(scope.envelope.key, "key"),
            Self::KafkaKey(Some(path)) => select_in_key(path, scope),
            Self::KafkaHeader => {
                let named = texts(arguments)?.zip(scope.envelope.headers);
                utf8(named.and_then(|(name, headers)| headers.last(&name[0])), "header")
            }
            Self::KafkaTopic => utf8(scope.envelope.topic.map(str::as_bytes), "topic"),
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
    let text = |argument: &Expression| match argument.evaluate(at, scope)?.as_slice() {
        [] => Ok(None),
        [value] => Ok(Some(value.scalar_text()?.into_owned())),
        _ => Err(Kind::BadKey.because("found several values where one is needed")),
    };
    arguments.iter().map(text).collect()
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

fn utf8<'a>(bytes: Option<&'a [u8]>, what: &str) -> Result<Values<'a>, Rejection> {
    let not_text = |_| Kind::BadKey.because(format!("the Kafka {what} is not UTF-8"));
    bytes
        .into_iter()
        .map(|bytes| Ok(Value::Text(Cow::Borrowed(str::from_utf8(bytes).map_err(not_text)?))))
        .collect()
}

fn select_in_key<'a>(path: &Path, scope: &Scope<'a>) -> Result<Values<'a>, Rejection> {
    let Some(key) = scope.envelope.key else {
        return Ok(Values::new());
    };
    let json = str::from_utf8(key)
        .ok()
        .and_then(|text| Json::parse_within(text, scope.room() / CHILD_SIZE).ok());
    let json = json.ok_or_else(|| Kind::BadKey.because("the Kafka key is not JSON"))?;
    // A scope of its own, since what the record's scope remembers is about the record.
    let inner = Scope::new(scope.envelope, key.len(), scope.room());
    path.select(&Cursor::root(&json), &inner)
}

fn literal(argument: &Expression) -> Result<&str, String> {
    match argument {
        Expression::Literal(Value::Text(text)) => Ok(text),
        _ => Err("this argument must be text in quotes".into()),
    }
}

/// Catches a wrong literal at start. A path's value is checked per record.
fn integers(arguments: &[Expression]) -> Result<(), String> {
    let is_wrong = |argument: &Expression| matches!(argument, Expression::Literal(value) if !value.text().is_ok_and(|text| text.parse::<i64>().is_ok()));
    if arguments.iter().any(is_wrong) {
        Err("positions and lengths are whole numbers".into())
    } else {
        Ok(())
    }
}

fn predicates(arguments: &[Expression]) -> Result<(), String> {
    arguments
        .iter()
        .all(Expression::is_predicate)
        .then_some(())
        .ok_or(parse::EXPECTED_PREDICATE.into())
}

fn regex(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| {
        let message = error.to_string();
        format!(
            "bad pattern: {}",
            message.lines().last().unwrap_or_default().trim_start_matches("error: ")
        )
    })
}

fn whole_regex(pattern: &str) -> Result<Regex, String> {
    // Checked alone first, or `a)(b` would pass inside the wrapper.
    regex(pattern).and_then(|_| regex(&format!(r"\A(?:{pattern})\z")))
}

fn path_in_key(argument: &Expression) -> Result<Path, String> {
    match parse::whole(literal(argument)?) {
        Ok(Expression::Path(path)) => Ok(path),
        _ => Err("expected a record path in quotes, such as '/payload/id'".into()),
    }
}
