//! The functions' names and arguments, and what can be checked of a call at start.

use bigdecimal::RoundingMode;
use regex::Regex;

use super::bytes::BytesAs;
use super::convert::ValueConversion;
use super::date::{self, DatePattern};
use super::text::{self, Transform};
use super::{Function, TextTest};
use crate::record::Rejection;
use crate::record::path::number::{self, Number, Operation, Reduction};
use crate::record::path::{Context, Expression, Path, Value, parse};
use crate::suggest::{did_you_mean, regex_mistake};

type Compile = fn(&[Expression], Context<'_>) -> Result<Function, String>;

const MANY: usize = usize::MAX;

/// Name, parameters, least and most arguments, and how to compile a call.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str, usize, usize, Compile)] = &[
    ("contains", "value, text", 2, 2, |_, _| Ok(Function::Test(TextTest::Contains))),
    ("startsWith", "value, text", 2, 2, |_, _| Ok(Function::Test(TextTest::StartsWith))),
    ("endsWith", "value, text", 2, 2, |_, _| Ok(Function::Test(TextTest::EndsWith))),
    ("containsRegex", "value, pattern", 2, 2, |a, _| Ok(Function::Test(TextTest::Regex(regex(literal(&a[1])?)?)))),
    ("matchesRegex", "value, pattern", 2, 2, |a, _| Ok(Function::Test(TextTest::Regex(whole_regex(literal(&a[1])?)?)))),
    ("isEmpty", "value", 1, 1, |_, _| Ok(Function::IsEmpty)),
    ("isBlank", "value", 1, 1, |_, _| Ok(Function::IsBlank)),
    ("not", "test", 1, 1, |a, _| predicates(a).map(|()| Function::Not)),
    ("or", "test, test, …", 1, MANY, |a, _| predicates(a).map(|()| Function::Or)),
    ("concat", "value, value, …", 1, MANY, |_, _| Ok(Function::Concat)),
    ("join", "separator, value, …", 2, MANY, |_, _| Ok(Function::Join)),
    ("coalesce", "value, value, …", 1, MANY, |_, _| Ok(Function::Coalesce)),
    ("replaceNull", "value, replacement", 2, 2, |_, _| Ok(Function::Coalesce)),
    ("count", "path", 1, 1, |_, _| Ok(Function::Count)),
    ("toString", "value, charset", 1, 2, |a, _| ValueConversion::to_string(a.get(1).map(literal).transpose()?).map(Function::Convert)),
    ("toNumber", "value", 1, 1, |_, _| Ok(Function::Convert(ValueConversion::ToNumber))),
    ("toDate", "value, pattern, zone", 1, 3, |a, _| (a.len() > 1).then(|| date_pattern(a)).transpose().map(ValueConversion::ToDate).map(Function::Convert)),
    ("format", "date, pattern, zone", 2, 3, |a, _| date_pattern(a).map(ValueConversion::Format).map(Function::Convert)),
    ("escapeJson", "value", 1, 1, |_, _| Ok(Function::Convert(ValueConversion::EscapeJson))),
    // NiFi's further arguments choose between its maps and its records, which JSON does not tell apart.
    ("unescapeJson", "value", 1, 3, |_, _| Ok(Function::Convert(ValueConversion::UnescapeJson))),
    ("add", "number, number", 2, 2, |a, _| arithmetic(a, Operation::Add)),
    ("subtract", "number, number", 2, 2, |a, _| arithmetic(a, Operation::Subtract)),
    ("multiply", "number, number", 2, 2, |a, _| arithmetic(a, Operation::Multiply)),
    ("divide", "number, number, places", 2, 3, |a, _| divide(a)),
    ("round", "number, places, 'half_even'", 1, 3, |a, _| round(a, rounding_of_halves(a.get(2))?)),
    ("floor", "number, places", 1, 2, |a, _| round(a, RoundingMode::Floor)),
    ("ceiling", "number, places", 1, 2, |a, _| round(a, RoundingMode::Ceiling)),
    ("sum", "number, number, …", 1, MANY, |a, _| numbers(a).map(|()| Function::Reduce(Reduction::Sum))),
    ("min", "number, number, …", 1, MANY, |a, _| numbers(a).map(|()| Function::Reduce(Reduction::Min))),
    ("max", "number, number, …", 1, MANY, |a, _| numbers(a).map(|()| Function::Reduce(Reduction::Max))),
    ("now", "", 0, 0, |_, _| Ok(Function::Now)),
    ("toHex", "bytes", 1, 1, |_, _| Ok(from_bytes(BytesAs::Hex))),
    ("toUuid", "bytes", 1, 1, |_, _| Ok(from_bytes(BytesAs::Uuid))),
    ("toAddress", "bytes", 1, 1, |_, _| Ok(from_bytes(BytesAs::Address))),
    ("toDecimal", "bytes, scale", 2, 2, |a, _| check_literal(a.get(1), number::read_scale).map(|()| from_bytes(BytesAs::Decimal))),
    ("split", "text, separator", 2, 2, |a, _| check_literal(a.get(1), text::check_separator).map(|()| Function::Convert(ValueConversion::Split))),
    ("suffixes", "text, separator", 2, 2, |a, _| check_literal(a.get(1), text::check_separator).map(|()| Function::Convert(ValueConversion::Suffixes))),
    ("arrayOf", "value, value, …", 1, MANY, |_, _| Ok(Function::ArrayOf)),
    ("mapOf", "name, value, …", 2, MANY, |a, _| pairs(a).map(|()| Function::ObjectOf { as_text: true })),
    ("recordOf", "name, value, …", 2, MANY, |a, _| pairs(a).map(|()| Function::ObjectOf { as_text: false })),
    ("fieldName", "path", 1, 1, |a, _| field_name(&a[0])),
    ("uuid5", "value, namespace", 1, 2, |a, _| uuid5(a.get(1))),
    ("outcome", "'lookup'", 1, 1, |a, context| outcome(literal(&a[0])?, context)),
    ("toLowerCase", "value", 1, 1, |_, _| Ok(Function::Transform(Transform::Lower))),
    ("toUpperCase", "value", 1, 1, |_, _| Ok(Function::Transform(Transform::Upper))),
    ("trim", "value", 1, 1, |_, _| Ok(Function::Transform(Transform::Trim))),
    ("substring", "value, start, end", 3, 3, |a, _| integers(&a[1..]).map(|()| Function::Transform(Transform::Substring))),
    ("substringBefore", "value, text", 2, 2, |_, _| Ok(Function::Transform(Transform::Before))),
    ("substringAfter", "value, text", 2, 2, |_, _| Ok(Function::Transform(Transform::After))),
    ("substringBeforeLast", "value, text", 2, 2, |_, _| Ok(Function::Transform(Transform::BeforeLast))),
    ("substringAfterLast", "value, text", 2, 2, |_, _| Ok(Function::Transform(Transform::AfterLast))),
    ("replace", "value, text, replacement", 3, 3, |_, _| Ok(Function::Transform(Transform::Replace))),
    ("replaceRegex", "value, pattern, replacement", 3, 3, |a, _| Transform::replace_regex(regex(literal(&a[1])?)?, literal(&a[2]).ok()).map(Function::Transform)),
    ("padLeft", "value, length, pad", 2, 3, |a, _| integers(&a[1..2]).map(|()| Function::Transform(Transform::PadLeft))),
    ("padRight", "value, length, pad", 2, 3, |a, _| integers(&a[1..2]).map(|()| Function::Transform(Transform::PadRight))),
    ("hash", "value, algorithm", 2, 2, |a, _| Transform::hash(literal(&a[1])?).map(Function::Transform)),
    ("base64Encode", "value", 1, 1, |_, _| Ok(Function::Transform(Transform::Base64Encode))),
    ("base64Decode", "value", 1, 1, |_, _| Ok(Function::Transform(Transform::Base64Decode))),
    ("kafkaKey", "'/path'", 0, 1, |a, context| a.first().map(|path| path_in_key(path, context)).transpose().map(Function::KafkaKey)),
    ("kafkaKeyBytes", "", 0, 0, |_, _| Ok(Function::KafkaKeyBytes)),
    ("kafkaHeader", "name", 1, 1, |_, _| Ok(Function::KafkaHeader)),
    ("kafkaHeaderBytes", "name", 1, 1, |_, _| Ok(Function::KafkaHeaderBytes)),
    ("kafkaTopic", "", 0, 0, |_, _| Ok(Function::KafkaTopic)),
    ("kafkaTimestamp", "", 0, 0, |_, _| Ok(Function::KafkaTimestamp)),
];

impl Function {
    pub(in crate::record::path) fn compile(
        name: &str,
        arguments: &[Expression],
        context: Context<'_>,
    ) -> Result<Self, String> {
        let Some((_, parameters, least, most, compile)) =
            FUNCTIONS.iter().find(|function| function.0 == name)
        else {
            let names = FUNCTIONS.iter().map(|function| function.0);
            return Err(format!("there is no function `{name}`{}", did_you_mean(name, names)));
        };
        if !(*least..=*most).contains(&arguments.len()) {
            return Err(format!("wrong number of arguments; write `{name}({parameters})`"));
        }
        compile(arguments, context).map_err(|reason| format!("in `{name}({parameters})`: {reason}"))
    }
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
    let are_predicates = arguments.iter().all(Expression::is_predicate);
    if are_predicates { Ok(()) } else { Err(parse::EXPECTED_PREDICATE.into()) }
}

fn regex(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| format!("bad pattern: {}", regex_mistake(&error)))
}

fn whole_regex(pattern: &str) -> Result<Regex, String> {
    // Checked alone first, or `a)(b` would pass inside the wrapper.
    regex(pattern).and_then(|_| regex(&format!(r"\A(?:{pattern})\z")))
}

fn path_in_key(argument: &Expression, context: Context<'_>) -> Result<Path, String> {
    let context = Context { dotted_names: context.dotted_names, ..Context::default() };
    match parse::whole(literal(argument)?, context) {
        Ok(Expression::Path(path)) => Ok(path),
        _ => Err("expected a record path in quotes, such as '/payload/id'".into()),
    }
}

fn date_pattern(arguments: &[Expression]) -> Result<DatePattern, String> {
    if let Some(Ok(zone)) = arguments.get(2).map(literal) {
        date::zone(zone).map_err(|error| error.message)?;
    }
    DatePattern::new(literal(&arguments[1])?)
}

/// Catches a wrong literal at start. A path's value is checked per record.
fn check_literal<T>(
    argument: Option<&Expression>,
    read: fn(&str) -> Result<T, Rejection>,
) -> Result<(), String> {
    match argument.and_then(Expression::literal_text) {
        Some(text) => read(&text).map(drop).map_err(|error| error.message),
        None => Ok(()),
    }
}

fn numbers(arguments: &[Expression]) -> Result<(), String> {
    arguments.iter().try_for_each(|argument| check_literal(Some(argument), Number::parse))
}

fn arithmetic(arguments: &[Expression], operation: Operation) -> Result<Function, String> {
    numbers(arguments).map(|()| Function::Arithmetic(operation))
}

fn divide(arguments: &[Expression]) -> Result<Function, String> {
    if arguments.len() == 2 {
        return arithmetic(arguments, Operation::Divide);
    }
    numbers(&arguments[..2])?;
    check_literal(arguments.get(2), number::read_places).map(|()| Function::DivideToPlaces)
}

fn rounding_of_halves(mode: Option<&Expression>) -> Result<RoundingMode, String> {
    match mode.map(literal).transpose()? {
        None => Ok(RoundingMode::HalfUp),
        Some("half_even") => Ok(RoundingMode::HalfEven),
        Some(other) => Err(format!(
            "`{other}` is not a rounding mode; write 'half_even', leave it out to round halves away from zero, or use `floor` or `ceiling`"
        )),
    }
}

fn round(arguments: &[Expression], mode: RoundingMode) -> Result<Function, String> {
    check_literal(arguments.get(1), number::read_places)?;
    Ok(Function::Convert(ValueConversion::Round(mode)))
}

fn from_bytes(reading: BytesAs) -> Function {
    Function::Convert(ValueConversion::FromBytes(reading))
}

fn pairs(arguments: &[Expression]) -> Result<(), String> {
    if arguments.len() % 2 == 1 { Err("each name needs a value after it".into()) } else { Ok(()) }
}

fn field_name(argument: &Expression) -> Result<Function, String> {
    match argument {
        Expression::Path(_) => Ok(Function::FieldName),
        _ => Err("expected a path such as `/a/*`".into()),
    }
}

fn uuid5(namespace: Option<&Expression>) -> Result<Function, String> {
    if let Some(Ok(namespace)) = namespace.map(literal) {
        text::namespace(namespace).map_err(|error| error.message)?;
    }
    Ok(Function::Transform(Transform::Uuid5))
}

fn outcome(name: &str, context: Context<'_>) -> Result<Function, String> {
    let Some(lookup) = context.earlier.iter().position(|lookup| lookup.name == name) else {
        let mut fix = did_you_mean(name, context.earlier.iter().map(|lookup| lookup.name.as_str()));
        if fix.is_empty() {
            fix = "; lookups run from top to bottom, so move it above this one".into();
        }
        return Err(format!("no earlier lookup is named `{name}`{fix}"));
    };
    let each = context.earlier[lookup].each.as_deref();
    let has_each = each.is_some();
    Ok(Function::Outcome { lookup, has_each, of_this_element: has_each && each == context.each })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_an_example_of_every_function() {
        let page = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/paths.md"));
        for (name, ..) in FUNCTIONS {
            // An example is in a table's first column, and its result in the second.
            let mut examples = page.lines().filter_map(|row| row.split('|').nth(1));
            let call = format!("`{name}(");
            assert!(examples.any(|cell| cell.contains(&call)), "docs/paths.md lacks {name}");
        }
    }
}
