//! One index's mapping, as a list of fields.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::address::fits;

#[derive(Debug, Default, PartialEq)]
pub struct Mapping {
    /// By dotted name.
    fields: BTreeMap<String, Definition>,
    /// For each sub-field, the field that lists it under `fields`.
    holders: BTreeMap<String, String>,
    /// The parameters of `_source`.
    pub source: Value,
    /// Whether documents may have members that the mapping does not list.
    pub ignores_new_fields: bool,
    /// Whether nothing at all is indexed.
    is_disabled: bool,
    /// A default for all keywords, which is a setting of the index.
    pub ignore_above: Option<u64>,
    /// Whether `_source` lacks vectors unless a search asks for them.
    pub omits_vectors: bool,
    /// The normalizers that are known to do nothing to ASCII text but put it in lower case.
    pub lower_case_normalizers: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    /// The `nested` objects around the field, outermost first.
    pub nested: Vec<String>,
    pub parameters: Value,
}

impl Mapping {
    pub fn read(mappings: &Value) -> Self {
        let mut mapping = Self {
            source: mappings["_source"].clone(),
            ignores_new_fields: ignores_new_fields(mappings),
            is_disabled: mappings["enabled"] == false,
            ..Self::default()
        };
        mapping.add_fields("", &[], &mappings["properties"]);
        // A runtime field hides a mapped one of the same name.
        for (name, field) in members(&mappings["runtime"]) {
            mapping.add(name.clone(), &[], json!({"type": field["type"], "runtime": true}));
            for (inner, field) in members(&field["fields"]) {
                let parameters = json!({"type": field["type"], "runtime": true});
                mapping.add(format!("{name}.{inner}"), &[], parameters);
            }
        }
        mapping.add("_id".into(), &[], json!({"type": "_id"}));
        mapping.add("_index".into(), &[], json!({"type": "_index"}));
        mapping
    }

    fn add(&mut self, name: String, nested: &[String], parameters: Value) {
        self.fields.insert(name.clone(), Definition { name, nested: nested.to_vec(), parameters });
    }

    fn add_fields(&mut self, prefix: &str, nested: &[String], fields: &Value) {
        for (name, field) in members(fields) {
            let name = format!("{prefix}{name}");
            let mut nested = nested.to_vec();
            if field["type"] == "nested" {
                nested.push(name.clone());
            }
            for inner in ["properties", "fields"] {
                self.add_fields(&format!("{name}."), &nested, &field[inner]);
            }
            for (sub_field, _) in members(&field["fields"]) {
                self.holders.insert(format!("{name}.{sub_field}"), name.clone());
            }
            let own = members(field).filter(|(key, _)| *key != "properties");
            self.add(name, &nested, own.map(|(key, value)| (key.clone(), value.clone())).collect());
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.fields.values()
    }

    /// The field of exactly this name, even if it is an alias.
    pub fn get(&self, name: &str) -> Option<&Definition> {
        self.fields.get(name)
    }

    /// The objects and fields that this name lies below, outermost first.
    pub fn parents<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Definition> {
        name.match_indices('.').filter_map(|(at, _)| self.fields.get(&name[..at]))
    }

    /// Follows a field alias, and finds the keys below a flattened object.
    pub fn field(&self, name: &str) -> Option<Definition> {
        if let Some(field) = self.fields.get(name) {
            return field.alias_of().map_or(Some(field), |target| self.fields.get(target)).cloned();
        }
        let is_flattened =
            |parent: &&Definition| matches!(parent.type_name(), "flattened" | "flat_object");
        let flattened = self.parents(name).find(is_flattened)?;
        Some(Definition { name: name.to_owned(), ..flattened.clone() })
    }

    /// Whether `enabled: false` keeps the field out of the index, though it is mapped.
    pub fn is_disabled(&self, field: &Definition) -> bool {
        let is_indexed_from_source =
            field.parameters["runtime"] != true && !matches!(&*field.name, "_id" | "_index");
        let is_disabled = |parent: &Definition| parent.parameters["enabled"] == false;
        is_indexed_from_source && (self.is_disabled || self.parents(&field.name).any(is_disabled))
    }

    /// The name under which documents give this field its values: its own, or for a sub-field its
    /// holder's. Dots do not tell, since under `subobjects: false`, `a.b` is unrelated to `a`.
    pub fn name_in_source<'a>(&'a self, mut name: &'a str) -> &'a str {
        while let Some(holder) = self.holders.get(name) {
            name = holder;
        }
        name
    }

    /// The names in `_source` whose values are indexed in this field: [`Self::name_in_source`], and
    /// then those that `copy_to` leads here.
    pub fn source_names(&self, name: &str) -> Vec<String> {
        let own = self.name_in_source(name);
        let mut names = vec![own.to_owned()];
        for other in self.definitions() {
            if strings(&other.parameters["copy_to"]).any(|target| target == own) {
                names.push(other.name.clone());
            }
        }
        names
    }

    /// Whether `_source` surely has all that documents were given under this name.
    pub fn keeps_in_source(&self, name: &str) -> bool {
        let mut includes = strings(&self.source["includes"]).peekable();
        self.source["enabled"] != false
            && !strings(&self.source["excludes"]).any(|pattern| covers(pattern, name))
            && (includes.peek().is_none() || includes.any(|pattern| covers(pattern, name)))
    }

    /// The sub-field that holds a text field's whole value, unchanged if there is a choice.
    pub fn keyword_of(&self, text: &Definition) -> Option<Definition> {
        let keywords =
            members(&text.parameters["fields"]).filter(|(_, field)| field["type"] == "keyword");
        let (name, _) = keywords
            .min_by_key(|(name, field)| (!field["normalizer"].is_null(), *name != "keyword"))?;
        self.field(&format!("{}.{name}", text.name))
    }
}

impl Definition {
    pub fn type_name(&self) -> &str {
        self.parameters["type"].as_str().unwrap_or("object")
    }

    pub fn is_object(&self) -> bool {
        matches!(self.type_name(), "object" | "nested")
    }

    pub fn alias_of(&self) -> Option<&str> {
        self.parameters["path"].as_str().filter(|_| self.type_name() == "alias")
    }

    /// Whether documents may have members below it that the mapping does not list.
    pub fn hides_members(&self) -> bool {
        !self.is_object() || ignores_new_fields(&self.parameters)
    }
}

/// Whether a pattern with stars names the field, or an object around it.
pub fn covers(pattern: &str, name: &str) -> bool {
    fits(pattern, name) || name.match_indices('.').any(|(at, _)| fits(pattern, &name[..at]))
}

/// A parameter that is one string or a list of them.
pub fn strings(parameter: &Value) -> impl Iterator<Item = &str> {
    one_or_many(parameter).iter().filter_map(Value::as_str)
}

/// The server takes a single value, or nothing, wherever it takes a list.
pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        value => std::slice::from_ref(value),
    }
}

fn ignores_new_fields(object: &Value) -> bool {
    object["enabled"] == false || object["dynamic"] == "false" || object["dynamic"] == false
}

pub fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flat_map(Map::iter)
}
