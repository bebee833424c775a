//! Which indices and shards a key is asked of.

use std::ops::Range;

use super::Plan;
use crate::rules::Key;

/// Keys of one address can share a search. The default is all that the lookup's `index` stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address<'k> {
    /// The value of the `_index` coordinate. It may be no index, or an alias.
    pub index: Option<&'k str>,
    pub routing: Option<&'k str>,
    /// The shard and the replica to ask. No key has one.
    pub preference: Option<&'k str>,
}

impl Plan {
    pub fn address<'k>(&self, key: Key<'k>) -> Address<'k> {
        let index = self.index_coordinate.and_then(|position| key.parts().nth(position));
        let (_, routing) = self.lookup.split_routing(key);
        Address { index: index.map(|part| part.text()), routing, preference: None }
    }

    /// The positions of the groups in which a key of this address can match.
    pub fn groups_at(&self, address: Address<'_>) -> Range<usize> {
        let Some(index) = address.index.filter(|index| self.indices.open.contains_key(*index))
        else {
            return 0..self.groups.len();
        };
        let holds_it = self.groups.iter().position(|group| {
            group.indices.binary_search_by(|name| name.as_str().cmp(index)).is_ok()
        });
        holds_it.map_or(0..0, |position| position..position + 1)
    }

    /// What to name as the index of a search. That is never a record's text, unless it is the name
    /// of an index that `index` itself names: an alias may filter its index, or be all that the user may read.
    pub fn expression_for(&self, address: Address<'_>) -> &str {
        let expression = &self.indices.expression;
        match address.index.and_then(|index| self.indices.open.get_key_value(index)) {
            Some((index, _)) if names_directly(expression, index) => index,
            _ => expression,
        }
    }
}

pub fn names_directly(expression: &str, index: &str) -> bool {
    let mut is_named = false;
    for entry in expression.split(',') {
        match entry.strip_prefix('-') {
            Some(excluded) if fits(excluded, index) => is_named = false,
            // A pattern passes hidden indices over, such as those behind a data stream.
            None if entry == index || (fits(entry, index) && !index.starts_with('.')) => {
                is_named = true
            }
            _ => {}
        }
    }
    is_named
}

/// Whether `name` fits a pattern in which `*` stands for any text.
pub fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_named_directly_by_its_name_or_by_a_pattern_that_is_not_undone() {
        for (expression, expected) in [
            ("tenant-a", true),
            ("other,tenant-*", true),
            ("*n*-a", true),
            ("tenants", false),
            ("tenant", false),
            ("tenant-a*a", false),
            ("tenant-*,-*-a,alias", false),
        ] {
            assert_eq!(names_directly(expression, "tenant-a"), expected, "{expression}");
        }
    }
}
