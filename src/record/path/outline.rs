//! A path as a schema sees it: where it may lead, and what type it gives.

use super::functions::ValueConversion;
use super::number::Operation;
use super::{Expression, Function, Move, RecordPath, Step, Target, Value};
use crate::record::json::{Name, Shape};
use crate::record::{Formula, MAX_DIGITS, ValueType};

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
    /// `None` unless it is as plain as `/a/b`.
    pub fn members(&self) -> Option<Vec<&Name>> {
        match &self.expression {
            Expression::Path(path) => members(&path.steps),
            _ => None,
        }
    }

    /// Empty unless it selects places in the record.
    pub fn moves(&self) -> Vec<Move> {
        moves(self.expression.steps())
    }

    /// The type of each value that it gives.
    pub fn value_type(&self) -> ValueType {
        self.expression.value_type()
    }
}

impl Expression {
    fn value_type(&self) -> ValueType {
        match self {
            _ if self.is_predicate() => ValueType::Boolean,
            _ if self.is_calculation() => ValueType::Calculated(self.formula().into()),
            Self::Literal(value) => literal_type(value),
            Self::Path(path) => ValueType::Like(moves(&path.steps)),
            Self::Call(function, arguments) => result_type(function, arguments),
            Self::Shared(_, inner) => inner.value_type(),
            Self::Within(..) | Self::Compare(..) => ValueType::Unknown,
        }
    }

    fn formula(&self) -> Formula {
        match self {
            Self::Call(Function::Arithmetic(operation), arguments) => {
                let operands = Box::new([arguments[0].formula(), arguments[1].formula()]);
                match operation {
                    Operation::Add | Operation::Subtract => Formula::Sum(operands),
                    Operation::Multiply => Formula::Product(operands),
                    Operation::Divide => Formula::Quotient(operands),
                }
            }
            Self::Call(Function::Convert(ValueConversion::Round(_)), arguments) => {
                match arguments[1].literal_text().and_then(|text| text.parse::<i32>().ok()) {
                    Some(places) => Formula::Rounded { places: places.try_into().unwrap_or(0) },
                    None => Formula::Operand(ValueType::Unknown),
                }
            }
            _ => Formula::Operand(self.decimal_literal_type().unwrap_or_else(|| self.value_type())),
        }
    }

    /// In arithmetic, a literal such as `1.10` is exact.
    fn decimal_literal_type(&self) -> Option<ValueType> {
        let text = self.literal_text().filter(|_| self.value_type() == ValueType::Double)?;
        let (_, places) = text.split_once('.').filter(|_| !text.contains(['e', 'E']))?;
        Some(ValueType::Decimal { precision: MAX_DIGITS, scale: places.len().try_into().ok()? })
    }

    fn literal_text(&self) -> Option<String> {
        let Self::Literal(value) = self else { return None };
        Some(value.text().ok()?.into_owned())
    }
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

fn result_type(function: &Function, arguments: &[Expression]) -> ValueType {
    let first_argument =
        || ValueType::FirstOf(arguments.iter().map(Expression::value_type).collect());
    match function {
        Function::Convert(ValueConversion::ToDate(_)) | Function::KafkaTimestamp => {
            ValueType::Timestamp
        }
        Function::Count => ValueType::Long,
        Function::Coalesce => first_argument(),
        Function::ArrayOf => ValueType::array_of(first_argument()),
        Function::ObjectOf { as_text } => object_type(arguments, *as_text),
        Function::Convert(ValueConversion::ToNumber | ValueConversion::UnescapeJson)
        | Function::KafkaKey(Some(_)) => ValueType::Unknown,
        _ => ValueType::String,
    }
}

fn object_type(arguments: &[Expression], as_text: bool) -> ValueType {
    let mut members = Vec::new();
    for pair in arguments.chunks(2) {
        let Expression::Literal(name) = &pair[0] else { return ValueType::Unknown };
        let value_type = if as_text { ValueType::String } else { pair[1].value_type() };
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
