//! Works out which lookups may share a request, because neither reads what the other writes.

use super::Lookup;
use crate::record::path::{Footprint, RecordPath};

/// How many of the `earlier` lookups must be applied before `lookup` reads its keys.
pub fn needed_before(lookup: &Lookup, earlier: &[Lookup]) -> usize {
    let by_writes = earlier.iter().rposition(|earlier| depends_on(lookup, earlier));
    let by_outcomes = lookup.paths().chain(&lookup.each).flat_map(RecordPath::outcomes_read).max();
    by_writes.max(by_outcomes).map_or(0, |position| position + 1)
}

fn depends_on(lookup: &Lookup, earlier: &Lookup) -> bool {
    // Writing inside the very same objects cannot change which objects they are.
    let writes_inside = !earlier.takes_scalars
        && !earlier.copies.iter().any(|copy| earlier.appends_to_record(copy));
    let shares_objects = writes_inside && lookup.has_each_of(earlier);
    let mut read_by_each = Vec::new();
    if let Some((selected, read_by_predicates)) = lookup.each.as_ref().map(RecordPath::selects) {
        read_by_each = read_by_predicates;
        read_by_each.extend((!shares_objects).then_some(selected));
    }

    let conflicts = |mine: &Footprint, theirs: &Footprint| {
        let mut reads =
            lookup.paths().flat_map(|path| path.reads(mine)).chain(read_by_each.iter().cloned());
        reads.any(|read| earlier.targets().any(|target| target.writes(theirs).overlaps(&read)))
    };
    bases(lookup.each.as_ref()).iter().any(|mine| match shares_objects {
        true => conflicts(mine, mine),
        false => bases(earlier.each.as_ref()).iter().any(|theirs| conflicts(mine, theirs)),
    })
}

/// Where relative paths may start: `each` can select objects, or arrays of them.
pub fn bases(each: Option<&RecordPath>) -> Vec<Footprint> {
    match each {
        None => vec![Footprint::default()],
        Some(each) => {
            let (selected, _) = each.selects();
            vec![selected.elements(), selected]
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    /// Each is an `each`, with the path that the earlier lookup writes or the later one reads.
    fn is_dependent(earlier: (Option<&str>, &str), later: (Option<&str>, &str)) -> bool {
        let lookup = |name: &str, each, read: &str, written: &str| json!({"name": name, "index": "i", "each": each, "coordinates": format!("{read} => k"), "outcome": written});
        let compiled = crate::rules::compiled(json!([
            lookup("a", earlier.0, "/k", earlier.1),
            lookup("b", later.0, later.1, "./o")
        ]));
        compiled[1].after == 1
    }

    #[test]
    fn a_lookup_waits_for_any_write_that_it_might_read() {
        for (writer, reader, expected) in [
            ((None, "/a"), (None, "/b"), false),
            ((None, "/a/x"), (None, "/a/y"), false),
            ((None, "/a"), (None, "/a/y"), true),
            ((None, "/a/x"), (None, "toString(/a)"), true),
            ((None, "/a[0]/x"), (None, "/a[*]/x"), true),
            ((None, "/b"), (None, "/a[*][./x = /b]/y"), true),
            ((None, "/b"), (Some("/a"), "../b"), true),
            ((None, "/a/x"), (Some("/a"), "./y"), true),
            ((Some("/a"), "./x"), (Some("/a"), "./y"), false),
            ((Some("/a"), "./x"), (Some("/a"), "./x"), true),
            ((Some("/a"), "./x"), (None, "/a[0]/x"), true),
            ((Some("/a[./n > 0]/b"), "./x"), (None, "/a[0]/b[0]/x"), true),
            ((Some("/a/b/../c"), "./x"), (None, "/a/c/x"), true),
        ] {
            assert_eq!(is_dependent(writer, reader), expected, "{writer:?} then {reader:?}");
        }
    }
}
