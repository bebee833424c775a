//! The keywords that narrow a string or a number beyond its type.

use std::sync::OnceLock;

use bigdecimal::{BigDecimal, Zero};
use regex::Regex;
use serde_json::Value;

use crate::codec::scalar::decimal;
use crate::record::json;

#[derive(Clone, Default)]
pub struct Validations {
    /// By keyword, in the order of the schema.
    rules: Vec<(String, Rule)>,
}

#[derive(Clone)]
enum Rule {
    OneOf(Vec<Value>),
    Pattern(Pattern),
    MinLength(u64),
    MaxLength(u64),
    Minimum { limit: BigDecimal, is_exclusive: bool },
    Maximum { limit: BigDecimal, is_exclusive: bool },
    MultipleOf(BigDecimal),
    Not(Validations),
}

/// Compiled when first used, since a job writes few of a schema's fields.
#[derive(Clone)]
pub struct Pattern {
    text: String,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), compiled: OnceLock::new() }
    }

    /// `None` if it needs more than the regex crate has, such as a look-ahead.
    pub fn matches(&self, text: &str) -> Option<bool> {
        let compiled = self.compiled.get_or_init(|| Regex::new(&self.text).ok());
        Some(compiled.as_ref()?.is_match(text))
    }
}

impl Validations {
    pub fn new(schema: &Value) -> Self {
        let mut rules = Vec::new();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            rules.extend(Rule::new(keyword, value, schema).map(|rule| (keyword.clone(), rule)));
        }
        Self { rules }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The first keyword that refuses this JSON text.
    pub fn broken_by(&self, value: &str) -> Option<&str> {
        let broken = self.rules.iter().find(|(_, rule)| rule.allows(value) == Some(false));
        broken.map(|(keyword, _)| keyword.as_str())
    }
}

impl Rule {
    fn new(keyword: &str, value: &Value, schema: &Value) -> Option<Self> {
        let number = || decimal(&value.as_number()?.to_string());
        Some(match keyword {
            "enum" => Self::OneOf(value.as_array()?.clone()),
            "const" => Self::OneOf(vec![value.clone()]),
            "pattern" => Self::Pattern(Pattern::new(value.as_str()?)),
            "minLength" => Self::MinLength(value.as_u64()?),
            "maxLength" => Self::MaxLength(value.as_u64()?),
            // Draft 4 says with a boolean that a limit is exclusive.
            "minimum" => {
                Self::Minimum { limit: number()?, is_exclusive: schema["exclusiveMinimum"] == true }
            }
            "maximum" => {
                Self::Maximum { limit: number()?, is_exclusive: schema["exclusiveMaximum"] == true }
            }
            "exclusiveMinimum" => Self::Minimum { limit: number()?, is_exclusive: true },
            "exclusiveMaximum" => Self::Maximum { limit: number()?, is_exclusive: true },
            "multipleOf" => Self::MultipleOf(number().filter(|factor| !factor.is_zero())?),
            // A keyword that was passed over would make `not` refuse too much.
            "not" => {
                let inner = Validations::new(value);
                (inner.rules.len() == value.as_object()?.len()).then_some(Self::Not(inner))?
            }
            _ => return None,
        })
    }

    /// `None` if the rule says nothing about such a value.
    fn allows(&self, value: &str) -> Option<bool> {
        let length = || Some(json::unquote(value)?.chars().count() as u64);
        Some(match self {
            Self::OneOf(allowed) => allowed.iter().any(|allowed| is_same(allowed, value)),
            Self::Pattern(pattern) => pattern.matches(&json::unquote(value)?)?,
            Self::MinLength(least) => length()? >= *least,
            Self::MaxLength(most) => length()? <= *most,
            Self::Minimum { limit, is_exclusive } => {
                let number = decimal(value)?;
                number > *limit || (number == *limit && !is_exclusive)
            }
            Self::Maximum { limit, is_exclusive } => {
                let number = decimal(value)?;
                number < *limit || (number == *limit && !is_exclusive)
            }
            Self::MultipleOf(factor) => (decimal(value)? % factor).is_zero(),
            Self::Not(inner) => {
                inner.rules.iter().any(|(_, rule)| rule.allows(value) != Some(true))
            }
        })
    }
}

fn is_same(allowed: &Value, value: &str) -> bool {
    match allowed {
        Value::String(text) => json::unquote(value).is_some_and(|own| own == *text),
        Value::Number(number) => decimal(value) == decimal(&number.to_string()),
        Value::Bool(truth) => value.parse() == Ok(*truth),
        _ => false,
    }
}
