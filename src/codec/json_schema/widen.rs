//! Loosens a JSON Schema until it also allows what other versions allow. Its own records stay valid.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::print::{index_properties, nullable};
use crate::codec::document::{SchemaDocument, Texts};
use crate::codec::frame::Indexes;
use crate::codec::widened::Widened;

type Object = Map<String, Value>;

const LOWER_BOUNDS: [&str; 5] =
    ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 5] =
    ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
/// Of two that differ, neither can be told to be the looser.
const OTHER_RULES: [&str; 10] = [
    "const",
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "not",
    "propertyNames",
    "dependencies",
    "dependentRequired",
    "unevaluatedProperties",
];

/// What becomes of a property that records may now lack.
#[derive(Clone, Copy, PartialEq)]
pub enum Absent {
    /// Kafka Connect fails on an absent property unless it may be null.
    MayBeNull,
    KeepsItsType,
}

struct Loosening {
    absent: Absent,
    undeclared: Vec<String>,
}

pub fn widen(
    own: &SchemaDocument,
    others: &[&SchemaDocument],
    absent: Absent,
) -> Result<Widened, String> {
    let mut document = Arc::new(own.clone());
    let mut state = Loosening { absent, undeclared: Vec::new() };
    for other in others {
        let other_documents = BTreeMap::from_iter(other.with_references(""));
        let mut texts = Texts::new();
        for (name, own) in document.with_references("") {
            let Some(&counterpart) = other_documents.get(name) else { continue };
            let mut schema = own.json()?;
            let other_schema = counterpart.json()?;
            loosen(&mut schema, &other_schema, &mut state);
            // A text that is registered already needs no new version.
            let text =
                if schema == other_schema { counterpart.text.clone() } else { schema.to_string() };
            texts.insert(name.to_owned(), text);
        }
        document = document.joined_with(other, "", &texts)?;
    }
    Ok(Widened { document, indexes: Indexes::new(), rewrite: None, undeclared: state.undeclared })
}

/// Its depth is that of the JSON, which serde_json bounds.
fn loosen(own: &mut Value, other: &Value, state: &mut Loosening) {
    if own == other || *other == false {
        return;
    }
    let (Value::Object(own), Value::Object(other)) = (&mut *own, other) else {
        if *own == false || *other == true {
            *own = other.clone();
        }
        return;
    };
    if loosen_alternatives(own, other, state) {
        return;
    }
    loosen_properties(own, other, state);
    own.retain(|keyword, value| {
        let keyword = keyword.as_str();
        match (keyword, other.get(keyword)) {
            ("required", other) => {
                let required = other.map(listed).unwrap_or_default();
                *value = listed(value).into_iter().filter(|name| required.contains(name)).collect();
                return *value != json!([]);
            }
            ("type" | "enum", Some(other)) => add_choices(keyword, value, other),
            ("items" | "additionalProperties", Some(other)) => loosen(value, other, state),
            ("type" | "enum" | "items" | "additionalProperties", None) => return false,
            (_, other) if OTHER_RULES.contains(&keyword) => return other == Some(value),
            (_, other) if LOWER_BOUNDS.contains(&keyword) || UPPER_BOUNDS.contains(&keyword) => {
                let Some(other) = other else { return false };
                if (other.as_f64() < value.as_f64()) == LOWER_BOUNDS.contains(&keyword) {
                    *value = other.clone();
                }
            }
            _ => {}
        }
        true
    });
    for keyword in ["definitions", "$defs"] {
        for (name, other) in other.get(keyword).and_then(Value::as_object).into_iter().flatten() {
            if let Value::Object(definitions) = own.entry(keyword).or_insert(json!({})) {
                loosen(definitions.entry(name).or_insert(json!(false)), other, state);
            }
        }
    }
}

/// Gives whether the two are alternatives of different kinds, with nothing else to compare.
fn loosen_alternatives(own: &mut Object, other: &Object, state: &mut Loosening) -> bool {
    for keyword in ["oneOf", "anyOf"] {
        let Some(Value::Array(others)) = other.get(keyword) else { continue };
        let is_wrapped = !own.contains_key(keyword);
        if is_wrapped {
            let only = std::mem::take(own);
            let of_connect = other.iter().filter(|(key, _)| key.starts_with("connect."));
            own.extend(of_connect.map(|(key, value)| (key.clone(), value.clone())));
            own.insert(keyword.into(), json!([only]));
        }
        let Some(Value::Array(alternatives)) = own.get_mut(keyword) else { continue };
        for other in others {
            add_alternative(alternatives, other, state);
        }
        // Apicurio compares alternatives by their positions.
        alternatives.sort_by_key(|own| {
            others.iter().position(|other| is_same_kind(own, other)).unwrap_or(others.len())
        });
        if is_wrapped {
            return true;
        }
    }
    if !["oneOf", "anyOf"].iter().any(|keyword| other.contains_key(*keyword)) {
        for keyword in ["oneOf", "anyOf"] {
            let Some(Value::Array(alternatives)) = own.get_mut(keyword) else { continue };
            add_alternative(alternatives, &Value::Object(other.clone()), state);
            return true;
        }
    }
    false
}

fn add_alternative(alternatives: &mut Vec<Value>, other: &Value, state: &mut Loosening) {
    match alternatives.iter_mut().find(|own| is_same_kind(own, other)) {
        Some(own) => loosen(own, other, state),
        None => alternatives.push(other.clone()),
    }
}

fn is_same_kind(own: &Value, other: &Value) -> bool {
    let is_number = |schema: &Value| schema["type"] == "integer" || schema["type"] == "number";
    (own["type"] == other["type"] || is_number(own) && is_number(other))
        && ["$ref", "title", "const"].iter().all(|keyword| own[keyword] == other[keyword])
}

/// An object that is open allows any value under a name that it does not declare.
fn loosen_properties(own: &mut Object, other: &Object, state: &mut Loosening) {
    let is_closed = |object: &Object| object.get("additionalProperties") == Some(&json!(false));
    let required = |object: &Object| object.get("required").map(listed).unwrap_or_default();
    let is_own_closed = is_closed(own);
    let own_required = required(own);
    let none = Object::new();
    let others = other.get("properties").and_then(Value::as_object).unwrap_or(&none);
    if others.is_empty() && !own.contains_key("properties") {
        return;
    }
    let Value::Object(properties) = own.entry("properties").or_insert(json!({})) else { return };
    properties.retain(|name, own| match others.get(name) {
        // A property that `remove` takes from some records only.
        Some(other) if state.absent == Absent::KeepsItsType && *own == nullable(other.clone()) => {
            *own = other.clone();
            true
        }
        Some(other) => {
            loosen(own, other, state);
            true
        }
        None if is_closed(other) => true,
        None => {
            state.undeclared.push(name.clone());
            false
        }
    });
    let optional =
        if state.absent == Absent::MayBeNull { nullable } else { std::convert::identity };
    for (name, other) in others.iter().filter(|_| is_own_closed) {
        properties.entry(name).or_insert_with(|| optional(other.clone()));
    }
    for (name, property) in properties.iter_mut() {
        if own_required.contains(&json!(name)) && !required(other).contains(&json!(name)) {
            *property = optional(property.take());
        }
    }
    index_properties(properties);
}

fn add_choices(keyword: &str, own: &mut Value, other: &Value) {
    let mut choices = listed(own);
    for choice in listed(other) {
        if !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    if keyword == "type" && choices.contains(&json!("number")) {
        choices.retain(|choice| choice != "integer");
    }
    *own = match &choices[..] {
        [only] if keyword == "type" => only.clone(),
        _ => choices.into(),
    };
}

fn listed(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_else(|| vec![value.clone()])
}
