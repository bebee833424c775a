//! Counts the given documents that match a key, and works out the aggregations that need no server.

use super::GivenIndices;
use super::indexing::doc_values;
use crate::rules::{Aggregation, Key};
use crate::search::plan::{Form, MappedField, MatchResult, Plan, Scale};
use crate::search::preload::Table;

/// A document that matches, as its index has it.
pub struct Matching<'g> {
    index: &'g str,
    source: &'g str,
}

impl GivenIndices {
    /// `None` if only a server can tell.
    pub(super) fn matching<'g>(
        &'g self,
        table: &'g Table,
        key: Key<'_>,
    ) -> Option<Vec<Matching<'g>>> {
        let plan = &*table.plan;
        let address = plan.address(key);
        if address.index.is_some_and(|index| !plan.indices.open.contains_key(index)) {
            return None;
        }
        let mut matching = Vec::new();
        // The rows were added in this order.
        let mut rows = table.rows();
        for (position, group) in plan.groups.iter().enumerate() {
            let matcher = plan.matcher(position);
            let is_asked = plan.groups_at(address).contains(&position);
            let probes = if is_asked { matcher.probes(key)? } else { Default::default() };
            for index in &group.indices {
                for (document, (_, row)) in self.indices[index].documents.iter().zip(&mut rows) {
                    match probes.iter().map(|probe| matcher.judge(probe, row.cells())).max() {
                        Some(MatchResult::Yes) => {
                            matching.push(Matching { index, source: &document.source })
                        }
                        Some(MatchResult::OnlyTheServerKnows) => return None,
                        Some(MatchResult::No) | None => {}
                    }
                }
            }
        }
        Some(matching)
    }
}

/// `None` unless it is a plain figure of integers: a server's sum of fractions depends on their order.
pub fn result(plan: &Plan, aggregation: &Aggregation, matching: &[Matching<'_>]) -> Option<String> {
    let name = aggregation.field()?;
    let is_integer = |field: MappedField| matches!(field.form, Ok(Form::Scalar(Scale::Integer(_))));
    if !plan.indices.fields_named(name).all(is_integer) {
        return None;
    }
    let mut values = Vec::new();
    for Matching { index, source } in matching {
        let mapping = &plan.indices.open[*index];
        let Some(field) = MappedField::find(mapping, name, false) else { continue };
        for value in doc_values(mapping, &field, source)? {
            values.push(value.parse().ok()?);
        }
    }
    aggregation.result_over(&values)
}
