//! Puts a key's values into the lookup's `query`, and leaves out the clauses that have none.

use serde_json::{Map, Value, json};

use super::query::routed_by;
use super::{Group, one_or_many, places};
use crate::record::Rejection;
use crate::rules::{Key, Lookup, Need, Part, Piece, Takes, Template};

pub fn filled_in(
    query: &Template,
    lookup: &Lookup,
    group: &Group,
    key: Key<'_>,
) -> Result<Value, Rejection> {
    let filling = Filling { lookup, group, parts: key.parts().collect() };
    // A record's key always leaves something, but that of a probe need not.
    if query.is_left_out(&filling.parts) {
        return Ok(json!({"match_none": {}}));
    }
    filling.fill(query)
}

struct Filling<'a> {
    lookup: &'a Lookup,
    group: &'a Group,
    parts: Vec<Part<'a>>,
}

impl Filling<'_> {
    fn fill(&self, template: &Template) -> Result<Value, Rejection> {
        match template {
            Template::Fixed(value) => Ok(value.clone()),
            &Template::Value(position) => {
                let coordinate = &self.lookup.coordinates[position];
                places::value(coordinate, &self.group.fields[position], self.parts[position])
                    .map_err(|error| coordinate.path.annotate(error))
            }
            Template::Array(pieces) => {
                pieces.iter().filter_map(|piece| self.piece(piece).transpose()).collect()
            }
            Template::Object(pieces) => {
                let mut members = Map::new();
                for (name, piece) in pieces {
                    members.extend(self.piece(piece)?.map(|value| (name.clone(), value)));
                }
                Ok(members.into())
            }
            Template::Typed { position, clause, finds_hits } => {
                let mut clause = self.fill(clause)?;
                let coordinate = &self.lookup.coordinates[*position];
                // The server would refuse the search, where other clauses just find nothing.
                if self.group.fields[*position].is_unmapped() {
                    return Ok(json!({"match_none": {}}));
                }
                if *finds_hits && coordinate.takes() == Some(Takes::Vector) {
                    self.filter_neighbours(&mut clause["knn"], &coordinate.field);
                }
                Ok(clause)
            }
        }
    }

    fn piece(&self, Piece { template, need }: &Piece) -> Result<Option<Value>, Rejection> {
        match need {
            _ if !template.is_left_out(&self.parts) => self.fill(template).map(Some),
            Need::Replaceable(stand_in) => Ok(Some(stand_in.clone())),
            Need::Essential | Need::Alternative => Ok(None),
        }
    }

    /// A filter around `knn` only thins out the nearest documents. One inside it finds the nearest that pass.
    fn filter_neighbours(&self, knn: &mut Value, field: &str) {
        let routing = self.parts.get(self.lookup.coordinates.len());
        let mut filter = self.lookup.filter.clone();
        filter.extend(routing.map(|routing| routed_by(routing.text())));
        if !filter.is_empty() {
            let options = if knn["field"].is_string() { knn } else { &mut knn[field] };
            filter.extend_from_slice(one_or_many(&options["filter"]));
            options["filter"] = json!({"bool": {"filter": filter}});
        }
    }
}

#[cfg(test)]
mod tests;
