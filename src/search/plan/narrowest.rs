//! `sort: FIELD:narrowest`. No server can sort by a range, so inlay measures those in `_source`.

use super::cells::Cells;
use super::condition::{Condition, Wanted};
use super::form::{Form, Scale};
use super::mapping::covers;
use super::stored_range::{StoredRange, Width};
use super::{Group, MappedField};
use crate::record::{Kind, Rejection};
use crate::rules::{Key, Lookup, SortOrder};

pub struct Narrowest {
    /// The position of the coordinate that compares the range with the key.
    coordinate: usize,
    /// For each group. `None` where no document has the field yet.
    fields: Vec<Option<RangeField>>,
}

struct RangeField {
    condition: Condition,
    scale: Scale,
}

impl Narrowest {
    /// `None` unless the lookup sorts so. The error says why it cannot.
    pub fn new(lookup: &Lookup, groups: &[Group]) -> Result<Option<Self>, String> {
        let entry = lookup.sort.iter().find(|entry| entry.order == SortOrder::Narrowest);
        let Some(coordinate) = entry.and_then(|entry| lookup.coordinate_on(&entry.field)) else {
            return Ok(None);
        };
        let mut fields = Vec::new();
        for group in groups {
            fields.push(RangeField::new(lookup, coordinate, &group.fields[coordinate])?);
        }
        let mapped = Vec::from_iter(fields.iter().flatten());
        if let Some([one, other]) = mapped.array_windows().find(|[a, b]| !a.is_measured_like(b)) {
            let [one, other] = [one, other].map(|field| field.condition.field.describe());
            return Err(format!(
                "no single sort order can cover {one} and {other}; map it alike in all indices"
            ));
        }
        Ok(Some(Self { coordinate, fields }))
    }

    /// The members of `_source` that hold the ranges.
    pub fn source_names(&self) -> impl Iterator<Item = &String> {
        self.fields.iter().flatten().flat_map(|field| &field.condition.field.source_names)
    }

    /// The ranges in a document's `_source`, as cells.
    pub fn read_cells(&self, group: usize, source: &str) -> Vec<u8> {
        let mut cells = Vec::new();
        if let Some(RangeField { condition, scale }) = &self.fields[group] {
            // A range fits in a cell, and a lookup with too many coordinates has been refused.
            let _ = condition.push_ranges(*scale, source, None, &mut cells);
        }
        cells
    }

    /// No key ranks the document better than this. `None` if it has no range.
    pub fn least_width(&self, group: usize, cells: Cells<'_>) -> Option<Width> {
        self.widths(group, cells).min()
    }

    /// Whether the document's rank depends on which of its ranges holds the key.
    pub fn has_several_widths(&self, group: usize, cells: Cells<'_>) -> bool {
        self.widths(group, cells).min() != self.widths(group, cells).max()
    }

    /// Of the document's narrowest range that holds the key. `None` if it was found for having none.
    pub fn width_for(
        &self,
        group: usize,
        cells: Cells<'_>,
        key: Key<'_>,
    ) -> Result<Option<Width>, Rejection> {
        let Some(RangeField { condition, scale }) = &self.fields[group] else { return Ok(None) };
        let name = &condition.field.target;
        let is_unread = |range: StoredRange| range == StoredRange::UNKNOWN;
        if self.ranges(cells).any(is_unread)
            || (self.ranges(cells).next().is_none() && !condition.or_missing)
        {
            return Err(Kind::BadDocument.because(format!(
                "several documents match, and one has a `{name}` that `narrowest` cannot measure; write its bounds as plain numbers, addresses or ISO 8601 times"
            )));
        }
        if !self.has_several_widths(group, cells) {
            return Ok(self.least_width(group, cells));
        }
        let wanted = key.parts().nth(self.coordinate).and_then(|part| condition.wanted(part));
        let wanted = wanted.ok_or_else(|| {
            Kind::BadKey.because(format!(
                "a document has several ranges in `{name}`, and `narrowest` cannot tell which holds this value; give a plain number, an address or an ISO 8601 time"
            ))
        })?;
        let holds_key = |range: &StoredRange| {
            let meets = |one: &Wanted<'_>| matches!(one, Wanted::Within(span) if range.possible.meets(*span));
            wanted.iter().any(meets)
        };
        Ok(self.ranges(cells).filter(holds_key).map(|range| range.width(*scale)).min())
    }

    fn widths(&self, group: usize, cells: Cells<'_>) -> impl Iterator<Item = Width> {
        let scale = self.fields[group].as_ref().map(|field| field.scale);
        self.ranges(cells).filter_map(move |range| Some(range.width(scale?)))
    }

    fn ranges(&self, cells: Cells<'_>) -> impl Iterator<Item = StoredRange> {
        cells.values(self.coordinate).map(StoredRange::from_bytes)
    }
}

impl RangeField {
    fn new(lookup: &Lookup, position: usize, field: &MappedField) -> Result<Option<Self>, String> {
        if field.form == Ok(Form::Unmapped) {
            return Ok(None);
        }
        if !field.type_name.ends_with("_range") {
            let found = field.describe();
            return Err(format!(
                "`narrowest` needs a range field, not {found}; use `asc` or `desc`"
            ));
        }
        let refuse = |reason: String| {
            format!(
                "`narrowest` cannot measure the ranges: {reason}; sort by a field that holds their size"
            )
        };
        let condition =
            Condition::new(position, &lookup.coordinates[position], field).map_err(refuse)?;
        let (Form::Range(scale), ..=Cells::MAX_COORDINATES) = (condition.form, position) else {
            return Err(refuse("the lookup has too many coordinates".into()));
        };
        let fetched = &lookup.source_fields;
        let is_left_out = |name: &&String| !fetched.iter().any(|pattern| covers(pattern, name));
        if let Some(name) = field.source_names.iter().find(is_left_out)
            && !fetched.is_empty()
        {
            return Err(format!("`narrowest` reads `{name}`; add it to `source_fields`"));
        }
        Ok(Some(Self { condition, scale }))
    }

    fn is_measured_like(&self, other: &Self) -> bool {
        matches!((self.scale, other.scale), (Scale::Integer(_), Scale::Integer(_)))
            || self.scale == other.scale
    }
}
