//! What can be told about a path without a record.

use super::functions::{BytesAs, Transform, ValueConversion};
use super::number::Operation;
use super::{Expression, Function, Path, RecordPath, Step};

impl RecordPath {
    pub fn may_select_several(&self) -> bool {
        self.expression.may_select_several()
    }

    /// Whether it is `/` or `.`.
    pub fn is_whole_object(&self) -> bool {
        matches!(&self.expression, Expression::Path(path) if path.steps.is_empty())
    }

    /// Whether it is a path whose first step suits a record that is an array, as that of `/*` does.
    pub fn starts_at_elements(&self) -> bool {
        matches!(
            self.expression.steps().first(),
            Some(Step::Children | Step::Element(_) | Step::Elements(_) | Step::Filter(_))
        )
    }

    /// Whether it reads `.` itself, as a path has to if the element is a string.
    pub fn reads_current_value(&self) -> bool {
        self.expression.reads_current_value()
    }

    pub fn calls_kafka_function(&self) -> bool {
        self.expression.any(
            &mut |part| matches!(part, Expression::Call(function, _) if function.reads_envelope()),
        )
    }

    /// Whether any part of it does arithmetic.
    pub fn calculates(&self) -> bool {
        self.expression.any(&mut Expression::is_calculation)
    }

    /// Whether it gives text that spells out bytes, as `toHex` does.
    pub fn spells_bytes(&self) -> bool {
        self.expression.spells_bytes()
    }

    /// Whether it gives `now()` with nothing that makes it coarser.
    pub fn changes_every_millisecond(&self) -> bool {
        self.expression.changes_every_millisecond()
    }

    pub fn calls_now(&self) -> bool {
        self.expression.any(&mut |part| matches!(part, Expression::Call(Function::Now, _)))
    }

    pub fn reads_kafka_key(&self) -> bool {
        self.expression.any(&mut |part| matches!(part, Expression::Call(Function::KafkaKey(_), _)))
    }

    /// The positions of the lookups whose outcomes it reads.
    pub fn outcomes_read(&self) -> Vec<usize> {
        let mut lookups = Vec::new();
        self.expression.any(&mut |part| {
            if let Expression::Call(Function::Outcome { lookup, .. }, _) = part {
                lookups.push(*lookup);
            }
            false
        });
        lookups
    }
}

impl Expression {
    /// Whether it or any part of it passes the test, predicates included.
    pub(super) fn any(&self, test: &mut dyn FnMut(&Self) -> bool) -> bool {
        let steps = if let Self::Within(_, steps) = self { &steps[..] } else { self.steps() };
        test(self) || self.operands().iter().chain(predicates(steps)).any(|part| part.any(test))
    }

    pub(super) fn is_calculation(&self) -> bool {
        use Function::{Arithmetic, Convert, DivideToPlaces, Reduce};
        use ValueConversion::Round;
        matches!(
            self,
            Self::Call(Arithmetic(_) | DivideToPlaces | Reduce(_) | Convert(Round(_)), _)
        )
    }

    /// Whether it gives the bytes of the Kafka key or of a header.
    pub(super) fn gives_kafka_bytes(&self) -> bool {
        match self {
            Self::Call(Function::KafkaKeyBytes | Function::KafkaHeaderBytes, _) => true,
            Self::Call(Function::Coalesce, _) | Self::Shared(..) => {
                self.operands().iter().all(Self::gives_kafka_bytes)
            }
            _ => false,
        }
    }

    fn spells_bytes(&self) -> bool {
        match self {
            Self::Call(Function::Convert(ValueConversion::FromBytes(reading)), _) => {
                !matches!(reading, BytesAs::Decimal)
            }
            Self::Call(Function::Coalesce | Function::Transform(Transform::Upper), _)
            | Self::Shared(..) => self.operands().iter().any(Self::spells_bytes),
            _ => false,
        }
    }

    fn changes_every_millisecond(&self) -> bool {
        match self {
            Self::Call(Function::Now, _) => true,
            Self::Call(Function::Arithmetic(Operation::Add | Operation::Subtract), _)
            | Self::Shared(..) => self.operands().iter().any(Self::changes_every_millisecond),
            _ => false,
        }
    }

    /// Whether it is the outcome of the element under `each`, which no two siblings share.
    pub(super) fn reads_element(&self) -> bool {
        matches!(self, Self::Call(Function::Outcome { of_this_element: true, .. }, _))
    }

    fn reads_current_value(&self) -> bool {
        match self {
            Self::Path(Path { absolute: false, steps }) => {
                steps.iter().all(|step| matches!(step, Step::Filter(_)))
            }
            Self::Shared(..) => false,
            _ => self.operands().iter().any(Self::reads_current_value),
        }
    }

    fn may_select_several(&self) -> bool {
        match self {
            Self::Literal(_) | Self::Compare(..) => false,
            Self::Path(path) => branch(&path.steps),
            Self::Within(call, steps) => call.may_select_several() || branch(steps),
            Self::Shared(_, inner) => inner.may_select_several(),
            Self::Call(function, arguments) => match function {
                Function::Transform(_) | Function::Convert(_) | Function::FieldName => {
                    arguments[0].may_select_several()
                }
                Function::Coalesce => arguments.iter().any(Self::may_select_several),
                Function::KafkaKey(Some(path)) => branch(&path.steps),
                Function::Outcome { has_each, of_this_element, .. } => {
                    *has_each && !of_this_element
                }
                _ => false,
            },
        }
    }
}

fn predicates(steps: &[Step]) -> impl Iterator<Item = &Expression> {
    steps.iter().filter_map(|step| match step {
        Step::Filter(predicate) => Some(predicate),
        _ => None,
    })
}

fn branch(steps: &[Step]) -> bool {
    let is_single = |step: &Step| {
        matches!(step, Step::Member(_) | Step::Dotted(_) | Step::Element(_) | Step::Parent)
    };
    !steps.iter().all(is_single)
}
