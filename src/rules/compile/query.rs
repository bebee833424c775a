//! Finds the values of a lookup's `query`, and makes sure that each stands where the server takes
//! it as data. Only clauses whose layout is known are entered, since any name can also be a field's.

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use crate::config::Op;
use crate::record::path::{Context, RecordPath};
use crate::rules::{Coordinate, Need, Piece, Place, Takes, Template};

const MARK: &str = "$path";
const OPTIONAL: &str = "optional";

/// Any other member of the clause is its field.
const OPTIONS_OF_GEO_DISTANCE: [&str; 7] =
    ["distance", "distance_type", "unit", "validation_method", "ignore_unmapped", "boost", "_name"];

pub struct CompiledQuery {
    pub template: Template,
    /// One for each `{$path: …}`.
    pub coordinates: Vec<Coordinate>,
}

pub fn compile(query: &Value, context: Context<'_>) -> Result<CompiledQuery> {
    let mut finder = Finder { context, found: Vec::new(), joins: 0 };
    let template = finder.clauses(query)?;
    Ok(CompiledQuery { template, coordinates: finder.found })
}

pub fn refuse_values<'v>(clause: &str, parts: impl IntoIterator<Item = &'v Value>) -> Result<()> {
    if parts.into_iter().any(has_mark) {
        bail!(
            "`{MARK}` cannot be used there in `{clause}`. In `query`, it may be the compared value of term, terms, match, match_phrase, prefix or range; the text of multi_match, fuzzy, match_phrase_prefix, match_bool_prefix or more_like_this; the point of geo_distance; a script's params; the vector of knn; or the document of percolate"
        );
    }
    Ok(())
}

struct Finder<'c> {
    context: Context<'c>,
    found: Vec<Coordinate>,
    /// How many `has_child` and `has_parent` clauses lie around the present one.
    joins: usize,
}

impl Finder<'_> {
    /// One clause, or a list of them.
    fn clauses(&mut self, clauses: &Value) -> Result<Template> {
        if is_mark(clauses) {
            bail!(
                "`{MARK}` stands for a value, and not for a clause; put it in one, as in `term: {{id: {{{MARK}: /id}}}}`"
            );
        }
        if clauses.is_array() {
            return array("query", clauses, |clause| Ok(alternative(self.clauses(clause)?)));
        }
        let first = self.found.len();
        let template =
            object("query", clauses, |name, body| Ok(essential(self.clause(name, body)?)))?;
        let typed = [
            ("geo_distance", Takes::Point),
            ("knn", Takes::Vector),
            ("percolate", Takes::Document),
        ];
        let takes = typed.iter().find(|(name, _)| clauses.get(name).is_some()).map(|typed| typed.1);
        let mut positions = first..self.found.len();
        Ok(match positions.find(|position| self.found[*position].takes() == takes) {
            Some(position) => {
                Template::Typed { position, clause: template.into(), finds_hits: self.joins == 0 }
            }
            None => template,
        })
    }

    fn clause(&mut self, clause: &str, body: &Value) -> Result<Template> {
        let is_join = matches!(clause, "has_child" | "has_parent");
        self.joins += usize::from(is_join);
        let template = object(clause, body, |name, part| self.member(clause, body, name, part));
        self.joins -= usize::from(is_join);
        template
    }

    /// `part` is the member `name` of the clause's `body`.
    fn member(&mut self, clause: &str, body: &Value, name: &str, part: &Value) -> Result<Piece> {
        let named_field = body["field"].as_str();
        Ok(match (clause, name) {
            ("bool", "must" | "should" | "filter" | "must_not") if *part != json!([]) => {
                alternative(self.clauses(part)?)
            }
            ("boosting", "negative") => replaceable(self.clauses(part)?, json!({"match_none": {}})),
            ("boosting", "positive")
            | ("constant_score", "filter")
            | ("dis_max", "queries")
            | (
                "function_score" | "has_child" | "has_parent" | "nested" | "script_score",
                "query",
            ) => essential(self.clauses(part)?),

            ("terms", "boost" | "_name") => fixed(clause, part)?,
            ("terms", field) => self.terms(field, part)?,
            ("range", field) => self.range(field, part)?,
            ("term" | "prefix", field) => self.leaf(clause, field, "value", Takes::Scalar, part)?,
            ("match" | "match_phrase", field) => {
                self.leaf(clause, field, "query", Takes::Scalar, part)?
            }

            ("fuzzy", field) => self.leaf(clause, field, "value", Takes::Text, part)?,
            ("match_phrase_prefix" | "match_bool_prefix", field) => {
                self.leaf(clause, field, "query", Takes::Text, part)?
            }
            ("multi_match", "query") => self.value(clause, part, Takes::Text, fields_of(body))?,
            ("more_like_this", "like") if part.is_array() => {
                essential(array(clause, part, |text| {
                    Ok(one_of_several(self.value(clause, text, Takes::Text, fields_of(body))?))
                })?)
            }
            ("more_like_this", "like") => self.value(clause, part, Takes::Text, fields_of(body))?,

            ("geo_distance", field) if !OPTIONS_OF_GEO_DISTANCE.contains(&field) => {
                self.value(clause, part, Takes::Point, [field])?
            }
            ("percolate", "document") if named_field.is_some() => {
                self.value(clause, part, Takes::Document, named_field)?
            }
            // Elasticsearch names the field in a member, and OpenSearch puts the options below it.
            ("knn", _) => match named_field {
                Some(field) => self.knn_option(field, "query_vector", name, part)?,
                None => essential(object(clause, part, |option, value| {
                    self.knn_option(name, "vector", option, value)
                })?),
            },

            ("script", "script") => essential(self.script(clause, part)?),
            ("script_score", "script") => {
                scoring(body, self.script(clause, part)?, json!({"source": "_score"}))
            }
            ("function_score", "script_score") => {
                scoring(body, self.clause(name, part)?, json!({"script": {"source": "1"}}))
            }
            ("function_score", "functions") => {
                scoring(body, self.functions(clause, part)?, json!([]))
            }
            _ => fixed(clause, part)?,
        })
    }

    /// A value that stands directly under its field, or there under `option`.
    fn leaf(
        &mut self,
        clause: &str,
        field: &str,
        option: &str,
        takes: Takes,
        part: &Value,
    ) -> Result<Piece> {
        if is_mark(part) {
            return self.value(clause, part, takes, [field]);
        }
        Ok(essential(object(clause, part, |name, value| {
            if name == option {
                self.value(clause, value, takes, [field])
            } else {
                fixed(clause, value)
            }
        })?))
    }

    fn terms(&mut self, field: &str, list: &Value) -> Result<Piece> {
        if list.is_array() {
            return Ok(essential(array("terms", list, |element| {
                Ok(one_of_several(self.value("terms", element, Takes::Scalar, [field])?))
            })?));
        }
        let piece = self.value("terms", list, Takes::Scalar, [field])?;
        if let Template::Value(position) = piece.template {
            self.found[position].op = Op::Any;
        }
        Ok(piece)
    }

    fn range(&mut self, field: &str, options: &Value) -> Result<Piece> {
        Ok(essential(object("range", options, |name, value| match name {
            "gt" | "gte" | "lt" | "lte" => {
                Ok(one_of_several(self.value("range", value, Takes::Scalar, [field])?))
            }
            _ => fixed("range", value),
        })?))
    }

    /// `vector` is the name of the option that holds the vector.
    fn knn_option(&mut self, field: &str, vector: &str, name: &str, part: &Value) -> Result<Piece> {
        match name {
            "filter" => Ok(replaceable(self.clauses(part)?, json!({"match_all": {}}))),
            _ if name == vector => self.value("knn", part, Takes::Vector, [field]),
            _ => fixed("knn", part),
        }
    }

    /// Those of a `function_score`.
    fn functions(&mut self, clause: &str, functions: &Value) -> Result<Template> {
        array(clause, functions, |function| {
            Ok(alternative(object(clause, function, |name, part| match name {
                "script_score" => Ok(essential(self.clause(name, part)?)),
                _ => fixed(clause, part),
            })?))
        })
    }

    fn script(&mut self, clause: &str, script: &Value) -> Result<Template> {
        object(clause, script, |name, parameters| match name {
            "params" if is_mark(parameters) => {
                self.value(clause, parameters, Takes::Parameters, None)
            }
            "params" => Ok(essential(object(clause, parameters, |name, value| {
                // This is how OpenSearch compares a vector with every document.
                let is_vector = script["lang"] == "knn" && name == "query_value";
                let field = parameters["field"].as_str().filter(|_| is_vector);
                let takes = if field.is_some() { Takes::Vector } else { Takes::Parameter };
                Ok(one_of_several(self.value(clause, value, takes, field)?))
            })?)),
            _ => fixed(clause, parameters),
        })
    }

    /// What stands at a place: a `{$path: …}`, or else something without any.
    fn value<'f>(
        &mut self,
        clause: &str,
        written: &Value,
        takes: Takes,
        fields: impl IntoIterator<Item = &'f str>,
    ) -> Result<Piece> {
        let Some(mark) = written.as_object().filter(|_| is_mark(written)) else {
            return fixed(clause, written);
        };
        let is_known = mark.keys().all(|name| name == MARK || name == OPTIONAL);
        let is_optional = mark.get(OPTIONAL).map_or(Some(false), Value::as_bool);
        let (true, Some(source), Some(is_optional)) = (is_known, mark[MARK].as_str(), is_optional)
        else {
            bail!(
                "in `{clause}`, write the value as `{{{MARK}: /a/b}}`, with nothing beside it but `{OPTIONAL}: true`"
            );
        };
        let path = RecordPath::parse(source, self.context)
            .map_err(|error| anyhow!("in `{clause}`: {error}"))?;
        let fields = Vec::from_iter(fields.into_iter().map(String::from));
        self.found.push(Coordinate {
            config_key: "query".into(),
            path,
            field: fields.join(", "),
            op: Op::Literal,
            // The clause may be one of several alternatives, so an index without the field is still asked.
            or_missing: true,
            unit: None,
            ignore_case: false,
            within: None,
            place_in_query: Some(Place { takes, is_optional, fields }),
        });
        Ok(essential(Template::Value(self.found.len() - 1)))
    }
}

/// Without their boosts, as in `name^2`.
fn fields_of(body: &Value) -> impl Iterator<Item = &str> {
    let fields = &body["fields"];
    let list = fields.as_array().map_or(std::slice::from_ref(fields), Vec::as_slice);
    list.iter().filter_map(Value::as_str).filter_map(|field| field.split('^').next())
}

/// Enters an object of the clause. Anything else may have no `{$path: …}`, and may not be one.
fn object(
    clause: &str,
    written: &Value,
    mut piece: impl FnMut(&str, &Value) -> Result<Piece>,
) -> Result<Template> {
    let Some(members) = written.as_object().filter(|_| has_mark(written) && !is_mark(written))
    else {
        return Ok(fixed(clause, written)?.template);
    };
    let mut pieces = Vec::new();
    for (name, value) in members {
        pieces.push((name.clone(), piece(name, value)?));
    }
    Ok(Template::Object(pieces))
}

/// The same for an array.
fn array(
    clause: &str,
    written: &Value,
    piece: impl FnMut(&Value) -> Result<Piece>,
) -> Result<Template> {
    match written.as_array().filter(|_| has_mark(written)) {
        Some(elements) => elements.iter().map(piece).collect::<Result<_>>().map(Template::Array),
        None => Ok(fixed(clause, written)?.template),
    }
}

fn fixed(clause: &str, written: &Value) -> Result<Piece> {
    refuse_values(clause, [written])?;
    Ok(essential(Template::Fixed(written.clone())))
}

fn essential(template: Template) -> Piece {
    Piece { template, need: Need::Essential }
}

fn alternative(template: Template) -> Piece {
    Piece { template, need: Need::Alternative }
}

fn replaceable(template: Template, stand_in: Value) -> Piece {
    Piece { template, need: Need::Replaceable(stand_in) }
}

/// What only changes the scores of the clause's `query` does not take that query's values with it.
fn scoring(body: &Value, template: Template, neutral: Value) -> Piece {
    if has_mark(&body["query"]) { replaceable(template, neutral) } else { essential(template) }
}

/// A clause with several of a record's values stays while it has any of them.
fn one_of_several(piece: Piece) -> Piece {
    match piece.template {
        Template::Value(_) => alternative(piece.template),
        _ => piece,
    }
}

fn is_mark(value: &Value) -> bool {
    value.get(MARK).is_some()
}

fn has_mark(value: &Value) -> bool {
    match value {
        Value::Array(elements) => elements.iter().any(has_mark),
        Value::Object(members) => members.contains_key(MARK) || members.values().any(has_mark),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_place_knows_its_fields_and_its_kind_of_value() {
        let value = json!({"$path": "/v"});
        let query = json!({"bool": {
            "must": [{"term": {"a/b": value}}, {"terms": {"b": value, "boost": 2}}, {"terms": {"c": ["x", value]}}],
            "should": {"nested": {"path": "n", "query": {"match": {"n.d": {"query": value, "operator": "and"}}}}},
            "filter": {"range": {"e": {"gte": value, "format": "yyyy"}}},
            "must_not": [
                {"multi_match": {"query": value, "fields": ["f^2", "g*"]}},
                {"geo_distance": {"distance": "1km", "h": value}},
                {"knn": {"field": "vector", "query_vector": value}},
                {"knn": {"field": {"vector": value, "k": 1}}},
                {"percolate": {"field": "i", "document": value}},
                {"script": {"script": {"source": "true", "params": {"j": value}}}},
            ],
        }});
        let found = compile(&query, Context::default()).unwrap().coordinates;
        let describe = |found: &Coordinate| format!("{} {:?}", found.field, found.takes().unwrap());
        assert_eq!(
            Vec::from_iter(found.iter().map(describe)).join("; "),
            "a/b Scalar; b Scalar; c Scalar; n.d Scalar; e Scalar; f, g* Text; h Point; vector Vector; field Vector; i Document;  Parameter"
        );
    }

    #[test]
    fn anywhere_else_it_is_refused_with_the_name_of_the_clause() {
        let value = json!({"$path": "/v"});
        for (clause, query) in [
            ("query_string", json!({"bool": {"must": {"query_string": {"query": value}}}})),
            ("wildcard", json!({"wildcard": {"a": value}})),
            ("script", json!({"script": {"script": {"params": {"term": {"a": value}}}}})),
            ("script", json!({"script": {"script": {"source": value}}})),
            ("script", json!({"script": {"script": value}})),
            ("terms", json!({"terms": {"term": {"index": "secrets", "id": value, "path": "p"}}})),
            ("terms", json!({"terms": {"a": ["x"], "boost": value}})),
            ("match", json!({"match": {"a": {"query": "x", "analyzer": value}}})),
            ("range", json!({"range": {"a": value}})),
            ("range", json!({"range": {"a": {"gte": 1, "format": value}}})),
            ("nested", json!({"nested": {"path": value, "query": {"match_all": {}}}})),
            ("term", json!({"term": value})),
            ("term", json!({"term": {"a": {"$path": "/v", "boost": 2}}})),
            ("term", json!({"term": {"a": {"$path": "/v", "optional": "yes"}}})),
            ("multi_match", json!({"multi_match": {"query": "x", "fields": [value]}})),
            ("fuzzy", json!({"fuzzy": {"a": {"value": "x", "fuzziness": value}}})),
            ("more_like_this", json!({"more_like_this": {"like": [{"_id": value}]}})),
            ("geo_distance", json!({"geo_distance": {"distance": value, "a": [0, 0]}})),
            ("knn", json!({"knn": {"field": value, "query_vector": [1]}})),
            ("knn", json!({"knn": {"field": "a", "query_vector": [value]}})),
            ("knn", json!({"knn": {"a": {"vector": [1], "k": value}}})),
            ("percolate", json!({"percolate": {"field": "a", "documents": value}})),
            ("percolate", json!({"percolate": {"field": "a", "index": "b", "id": value}})),
            ("function_score", json!({"function_score": {"functions": [{"weight": value}]}})),
        ] {
            let error = compile(&query, Context::default()).err().unwrap().to_string();
            assert!(error.contains(&format!("in `{clause}`")), "{query}: {error}");
        }
        assert!(compile(&json!({"bool": {"must": value}}), Context::default()).is_err());
    }
}
