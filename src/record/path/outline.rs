//! A path as a schema sees it: where it may lead, and what type it gives.

use super::functions::{BytesAs, ValueConversion};
use super::number::Operation;
use super::{Expression, Function, Move, Path, RecordPath, Step, Target, Value};
use crate::record::json::{Name, Shape};
use crate::record::{Formula, MAX_DIGITS, PRECISION, ValueType};

impl Target {
    pub fn moves(&self) -> Vec<Move> {
        moves(&self.path.steps)
    }

    /// `None` unless it is as plain as `/a/b`.
    pub fn members(&self) -> Option<Vec<&Name>> {
        members(&self.path.steps)
    }
}

impl RecordPath {
    /// Empty unless it selects places in the record.
    pub fn moves(&self) -> Vec<Move> {
        moves(self.expression.steps())
    }

    /// The type of each value that it gives, if `base` leads from the record to `.`.
    pub fn value_type(&self, base: &[Move]) -> ValueType {
        self.expression.value_type(base)
    }
}

impl Expression {
    fn value_type(&self, base: &[Move]) -> ValueType {
        match self {
            _ if self.is_predicate() => ValueType::Boolean,
            Self::Literal(value) => literal_type(value),
            Self::Path(path) => path.value_type(base),
            Self::Call(function, arguments) => result_type(function, arguments, base),
            Self::Shared(_, inner) => inner.value_type(base),
            Self::Within(call, steps) if picks_parts_of_text(&call.value_type(base), steps) => {
                ValueType::String
            }
            Self::Within(..) | Self::Compare(..) => ValueType::Unknown,
        }
    }

    /// Its type in arithmetic, where a literal such as `1.10` is exact.
    fn operand_type(&self, base: &[Move]) -> ValueType {
        let choices = || ValueType::FirstOf(operand_types(self.operands(), base).collect());
        match self {
            Self::Call(Function::Coalesce, _) | Self::Shared(..) => choices(),
            Self::Call(Function::ArrayOf, _) => ValueType::array_of(choices()),
            _ => self.decimal_literal_type().unwrap_or_else(|| self.value_type(base)),
        }
    }

    fn decimal_literal_type(&self) -> Option<ValueType> {
        let text = self.literal_text().filter(|_| self.value_type(&[]) == ValueType::Double)?;
        let (_, places) = text.split_once('.').filter(|_| !text.contains(['e', 'E']))?;
        Some(ValueType::Decimal { precision: MAX_DIGITS, scale: places.len().try_into().ok()? })
    }

    /// The places of a result, if this argument gives them as a literal. Negative ones leave none.
    fn literal_places(&self) -> Option<u32> {
        Some(self.literal_text()?.parse::<i32>().ok()?.try_into().unwrap_or(0))
    }
}

impl Path {
    fn value_type(&self, base: &[Move]) -> ValueType {
        let base = if self.absolute { &[] } else { base };
        let mut choices = types_from(base, &moves(&self.steps));
        if choices.len() == 1 { choices.remove(0) } else { ValueType::FirstOf(choices) }
    }
}

/// A leading `..` goes back along `base`, since a schema cannot tell what lies around a type.
fn types_from(base: &[Move], path: &[Move]) -> Vec<ValueType> {
    match (base, path) {
        ([before @ .., Move::Members(_)], [Move::Parent, rest @ ..]) => types_from(before, rest),
        ([before @ .., Move::Predicate | Move::SomeElements], [Move::Parent, ..]) => {
            types_from(before, path)
        }
        // `*` led into an object, or else into an array, which `..` passes over.
        ([before @ .., Move::Children], [Move::Parent, rest @ ..]) => {
            [types_from(before, rest), types_from(before, path)].concat()
        }
        _ => vec![ValueType::Like([base, path].concat())],
    }
}

/// Whether the steps select elements of an array of text, as in `split(/a, '.')[0]`.
fn picks_parts_of_text(array: &ValueType, steps: &[Step]) -> bool {
    *array == ValueType::array_of(ValueType::String)
        && matches!(
            steps,
            [Step::Element(_) | Step::Elements(_) | Step::Children | Step::Filter(_)]
        )
}

fn literal_type(value: &Value<'_>) -> ValueType {
    match value.shape() {
        Shape::String => ValueType::String,
        Shape::Boolean => ValueType::Boolean,
        Shape::Number if value.text().is_ok_and(|text| text.parse::<i64>().is_ok()) => {
            ValueType::Long
        }
        Shape::Number => ValueType::Double,
        _ => ValueType::Unknown,
    }
}

fn result_type(function: &Function, arguments: &[Expression], base: &[Move]) -> ValueType {
    let first_argument =
        || ValueType::FirstOf(arguments.iter().map(|argument| argument.value_type(base)).collect());
    match function {
        Function::Arithmetic(operation) => {
            let operand =
                |position: usize| Formula::Operand(arguments[position].operand_type(base));
            let operands = Box::new([operand(0), operand(1)]);
            ValueType::Calculated(Box::new(match operation {
                Operation::Add | Operation::Subtract => Formula::Sum(operands),
                Operation::Multiply => Formula::Product(operands),
                Operation::Divide => Formula::Quotient(operands),
            }))
        }
        // The type that holds each of the numbers holds their sum too.
        Function::Reduce(_) => {
            let numbers = operand_types(arguments, base).map(ValueType::flattened).collect();
            ValueType::Calculated(Formula::Operand(ValueType::FirstOf(numbers)).into())
        }
        Function::DivideToPlaces => rounded_type(arguments.get(2)),
        Function::Convert(ValueConversion::Round(_)) => rounded_type(arguments.get(1)),
        Function::Convert(ValueConversion::FromBytes(BytesAs::Decimal)) => {
            match arguments[1].literal_places() {
                // Java's serializers write at most a long.
                Some(0) if arguments[0].gives_kafka_bytes() => ValueType::Long,
                Some(scale @ ..=PRECISION) => ValueType::Decimal { precision: PRECISION, scale },
                _ => ValueType::Unknown,
            }
        }
        Function::Convert(ValueConversion::ToDate(_))
        | Function::KafkaTimestamp
        | Function::Now => ValueType::Timestamp,
        Function::Convert(ValueConversion::Split | ValueConversion::Suffixes) => {
            ValueType::array_of(ValueType::String)
        }
        Function::KafkaKeyBytes | Function::KafkaHeaderBytes => ValueType::Bytes,
        Function::Count => ValueType::Long,
        Function::Coalesce => first_argument(),
        Function::ArrayOf => ValueType::array_of(first_argument()),
        Function::ObjectOf { as_text } => object_type(arguments, *as_text, base),
        Function::Convert(ValueConversion::ToNumber | ValueConversion::UnescapeJson)
        | Function::KafkaKey(Some(_)) => ValueType::Unknown,
        _ => ValueType::String,
    }
}

fn operand_types(arguments: &[Expression], base: &[Move]) -> impl Iterator<Item = ValueType> {
    arguments.iter().map(move |argument| argument.operand_type(base))
}

fn rounded_type(places: Option<&Expression>) -> ValueType {
    let formula = match places.map_or(Some(0), Expression::literal_places) {
        Some(places) => Formula::Rounded { places },
        None => Formula::Operand(ValueType::Unknown),
    };
    ValueType::Calculated(formula.into())
}

fn object_type(arguments: &[Expression], as_text: bool, base: &[Move]) -> ValueType {
    let mut members = Vec::new();
    for pair in arguments.chunks(2) {
        let Expression::Literal(name) = &pair[0] else { return ValueType::Unknown };
        let value_type = if as_text { ValueType::String } else { pair[1].value_type(base) };
        members.push((name.text().unwrap_or_default().into_owned(), value_type));
    }
    ValueType::Object(members)
}

fn members(steps: &[Step]) -> Option<Vec<&Name>> {
    steps.iter().map(|step| if let Step::Member(name) = step { Some(name) } else { None }).collect()
}

fn moves(steps: &[Step]) -> Vec<Move> {
    let owned = |name: &Name| name.plain().to_owned();
    let of_step = |step: &Step| match step {
        Step::Member(name) => vec![Move::member(name.plain())],
        Step::Dotted(names) => names.names().map(|name| Move::member(name.plain())).collect(),
        Step::Members(names) => vec![Move::Members(names.iter().map(owned).collect())],
        Step::Descendants { name, .. } => vec![Move::Descendants(name.as_ref().map(owned))],
        Step::Element(_) | Step::Elements(_) => vec![Move::SomeElements],
        Step::Children => vec![Move::Children],
        Step::Parent => vec![Move::Parent],
        Step::Filter(_) => vec![Move::Predicate],
    };
    steps.iter().flat_map(of_step).collect()
}
