//! Works out which lookups may share a request, because neither reads what the other writes.

use super::Lookup;
use crate::record::path::Footprint;

/// How many of the `earlier` lookups must be applied before `lookup` reads its keys.
pub fn needed_before(lookup: &Lookup, earlier: &[Lookup]) -> usize {
    earlier
        .iter()
        .rposition(|earlier| depends_on(lookup, earlier))
        .map_or(0, |position| position + 1)
}

fn depends_on(lookup: &Lookup, earlier: &Lookup) -> bool {
    let mut reads = Vec::new();
    if let Some(each) = &lookup.each {
        let (selected, read_by_predicates) = each.selects();
        reads.extend(read_by_predicates);
        // Writing inside the very same objects cannot change which objects they are.
        if earlier.each.as_ref().is_none_or(|theirs| theirs.to_string() != each.to_string()) {
            reads.push(selected);
        }
    }
    let paths =
        lookup.when.iter().chain(lookup.coordinates.iter().map(|coordinate| &coordinate.path));
    for path in paths {
        reads.extend(bases(lookup).iter().flat_map(|base| path.reads(base)));
    }

    let mut writes = earlier
        .targets()
        .flat_map(|target| bases(earlier).into_iter().map(|base| target.writes(&base)));
    writes.any(|written| reads.iter().any(|read| read.overlaps(&written)))
}

/// Where relative paths may start: `each` can select objects, or arrays of them.
fn bases(lookup: &Lookup) -> Vec<Footprint> {
    match &lookup.each {
        None => vec![Footprint::default()],
        Some(each) => {
            let (selected, _) = each.selects();
            vec![selected.elements(), selected]
        }
    }
}
