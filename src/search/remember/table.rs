//! The answer to every term of an index, built hit by hit. No I/O.

use foldhash::HashMap;

use crate::record::Rejection;
use crate::rules::{Answer, Copied, Key, KeyBuf, Lookup, Term};
use crate::search::plan::terms::Order;

/// A term's cost beyond its text and its values: its place in the table, and the allocator's share.
const TERM_OVERHEAD: usize = 152;

#[derive(Default)]
pub struct Table {
    entries: HashMap<KeyBuf, Entry>,
    bytes: usize,
}

enum Entry {
    /// The first hit, which is all that most terms ever have. `group` is the search that gave it.
    Hit {
        copied: Copied,
        group: u32,
    },
    /// Boxed, since it is rare and would double the size of every entry.
    Hits(Box<Several>),
    Answer(Answer),
    /// Only the server can answer it.
    Unknown,
}

struct Several {
    hits: Vec<Result<Copied, Rejection>>,
    group: u32,
}

/// Where a hit stands among those of a load.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The number of the search that gave it.
    pub group: u32,
    pub order: Order,
}

impl Table {
    /// `None` if only the server can answer the term.
    pub fn get(&self, term: &Term<'_>) -> Option<Answer> {
        match self.entries.get(term.as_key().bytes()) {
            None => Some(Answer::Miss),
            Some(Entry::Answer(answer)) => Some(answer.clone()),
            Some(_) => None,
        }
    }

    /// Hits have to come best first.
    pub fn add_hit(
        &mut self,
        lookup: &Lookup,
        term: &Term<'_>,
        hit: &Result<Copied, Rejection>,
        origin: Origin,
    ) {
        let size = hit.as_ref().map_or_else(Rejection::size, Copied::size);
        let Some(entry) = self.entries.get_mut(term.as_key().bytes()) else {
            let group = origin.group;
            let entry = match hit {
                Ok(copied) => Entry::Hit { copied: copied.clone(), group },
                Err(_) => Entry::Hits(Several { hits: vec![hit.clone()], group }.into()),
            };
            return self.insert(term.as_key(), entry, size);
        };
        let mut several = match std::mem::replace(entry, Entry::Unknown) {
            Entry::Hit { copied, group } => Several { hits: vec![Ok(copied)], group }.into(),
            Entry::Hits(several) => several,
            Entry::Answer(_) | Entry::Unknown => return,
        };
        let order =
            if several.group == origin.group { origin.order } else { Order::SeveralSearches };
        if !order.will_do_for(lookup) {
            return;
        }
        if several.hits.len() < lookup.hits.page_size() {
            self.bytes += size;
            several.hits.push(hit.clone());
        }
        *entry = match &several.hits[..] {
            [Ok(copied)] => Entry::Hit { copied: copied.clone(), group: several.group },
            _ => Entry::Hits(several),
        };
    }

    /// Notes that documents have this term, without knowing what they hold.
    pub fn add_unknown(&mut self, term: &Term<'_>) {
        if !self.entries.contains_key(term.as_key().bytes()) {
            self.insert(term.as_key(), Entry::Unknown, 0);
        }
    }

    pub fn set_answer(&mut self, term: Key<'_>, answer: Answer) {
        if let Some(entry) = self.entries.get_mut(term.bytes()) {
            self.bytes += answer.size();
            *entry = Entry::Answer(answer);
        }
    }

    /// Turns each term's hits into its answer, in place.
    pub fn finish(&mut self, lookup: &Lookup) {
        for entry in self.entries.values_mut() {
            *entry = match std::mem::replace(entry, Entry::Unknown) {
                Entry::Hit { copied, .. } => Entry::Answer(lookup.answer([Ok(copied)].into_iter())),
                Entry::Hits(several) => Entry::Answer(lookup.answer(several.hits.into_iter())),
                other => other,
            };
        }
    }

    pub fn unknown_terms(&self) -> impl Iterator<Item = Key<'_>> {
        let unknown = self.entries.iter().filter(|(_, entry)| matches!(entry, Entry::Unknown));
        unknown.map(|(term, _)| term.as_key())
    }

    pub fn terms(&self) -> usize {
        self.entries.len()
    }

    /// What counts against `max_size`.
    pub fn size(&self) -> usize {
        self.bytes
    }

    fn insert(&mut self, term: Key<'_>, entry: Entry, size: usize) {
        self.bytes += TERM_OVERHEAD + term.bytes().len() + size;
        self.entries.insert(term.into(), entry);
    }
}
