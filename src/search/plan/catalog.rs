//! Knows which indices a lookup's `index` stands for, and how they map the fields in use.
//!
//! A reply does not say which index gave a miss. So each is followed by a look at the catalog, and
//! counts only if nothing has changed. That look is usually a small read of the indices' UUIDs,
//! or else of their mappings, and one serves all the replies that came before it began.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::closings::Closings;
use super::mapping::Mapping;
use super::metadata::{Listing, Metadata};
use super::unfilled::refuse_unfilled_sub_fields;
use super::{MappedField, copied_types, fields_in_use};
use crate::record::ValueType;
use crate::rules::{Coordinate, CopyRule, Lookup, Source};
use crate::search::connect::Transport;
use crate::search::failure::{SearchFailure, SearchResult};

/// How soon a change to the mapping of an existing field is noticed, such as a new sub-field.
const REFRESH_INTERVAL: Duration = Duration::from_secs(10);

/// What one reading found. Equal readings share one of these.
#[derive(Debug, Default, PartialEq)]
pub struct Indices {
    /// The lookup's `index`, less any entries that do not exist yet.
    pub expression: String,
    pub open: BTreeMap<String, Arc<Mapping>>,
    /// `None` if this user may not read settings.
    listing: Option<Listing>,
    /// Grows when an open index is seen closed, since it may be analysed otherwise once it is open again.
    closings: u64,
}

impl Indices {
    /// Those of a test, which no server holds.
    pub fn given(expression: String, open: BTreeMap<String, Arc<Mapping>>) -> Self {
        Self { expression, open, ..Self::default() }
    }

    /// Whether both found the same open indices, and none was made again, restored or closed in between.
    pub fn has_same_history(&self, other: &Self) -> bool {
        let is_listed_alike = match (&self.listing, &other.listing) {
            (Some(own), Some(other)) => own.open == other.open,
            _ => self.open.keys().eq(other.open.keys()),
        };
        is_listed_alike && self.expression == other.expression && self.closings == other.closings
    }

    /// The field as each index has it, and not its keyword sub-field.
    pub fn fields_named(&self, name: &str) -> impl Iterator<Item = MappedField> {
        self.open.values().filter_map(move |mapping| MappedField::find(mapping, name, false))
    }

    pub fn are_settings_readable(&self) -> bool {
        self.listing.is_some()
    }

    pub fn shards(&self, index: &str) -> Option<u32> {
        self.listing.as_ref()?.open.get(index)?.shards
    }

    pub fn closed(&self) -> impl Iterator<Item = &String> {
        self.listing.iter().flat_map(|listing| &listing.closed)
    }
}

/// A moment in the sequence of readings.
#[derive(Clone, Copy)]
pub struct Mark(u64);

pub struct Catalog {
    pub metadata: Metadata,
    index: String,
    allows_absent: bool,
    lookups: Vec<Arc<Lookup>>,
    fields_in_use: BTreeSet<String>,
    /// Entries of `index` that have existed. Should one vanish, that is an outage and not a miss.
    seen: Mutex<BTreeSet<String>>,
    closings: Mutex<Closings>,
    readings_begun: AtomicU64,
    /// The number and the result of the latest reading. Locked while the next is made.
    latest: tokio::sync::Mutex<Option<(u64, SearchResult<Arc<Indices>>)>>,
    current: Mutex<Option<Arc<Indices>>>,
    mappings_have_changed: AtomicBool,
    field_names: OnceCell<BTreeSet<String>>,
}

impl Catalog {
    /// It serves those of `all` that have the same `index` and `allow_unmapped` as `first`.
    pub fn new(transport: Arc<dyn Transport>, first: &Lookup, all: &[Arc<Lookup>]) -> Self {
        let lookups = all.iter().filter(|other| {
            other.index == first.index && other.allow_unmapped == first.allow_unmapped
        });
        Self {
            metadata: Metadata::new(transport),
            index: first.index.clone(),
            allows_absent: first.allow_unmapped,
            lookups: lookups.clone().cloned().collect(),
            fields_in_use: lookups.flat_map(|lookup| fields_in_use(lookup)).collect(),
            seen: Mutex::default(),
            closings: Mutex::default(),
            readings_begun: AtomicU64::new(0),
            latest: tokio::sync::Mutex::default(),
            current: Mutex::default(),
            mappings_have_changed: AtomicBool::new(false),
            field_names: OnceCell::new(),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.readings_begun.load(SeqCst))
    }

    /// The result of a reading that began after `mark`.
    pub async fn read_after(&self, mark: Mark) -> SearchResult<Arc<Indices>> {
        let mut latest = self.latest.lock().await;
        if let Some((number, result)) = &*latest
            && *number > mark.0
        {
            return result.clone();
        }
        let number = self.readings_begun.fetch_add(1, SeqCst) + 1;
        let result = self.read().await;
        *latest = Some((number, result.clone()));
        result
    }

    /// The names of all fields, for suggestions. None are given if the mappings are too large.
    pub async fn field_names(&self, indices: &Indices) -> &BTreeSet<String> {
        self.field_names.get_or_init(|| self.metadata.field_names(&indices.expression)).await
    }

    /// The type of the field that each of the lookup's copies reads, by a fresh reading of the mappings.
    pub async fn copied_types(
        &self,
        lookup: &Lookup,
        indices: &Indices,
    ) -> SearchResult<Vec<ValueType>> {
        let reads_all =
            |copy: &CopyRule| copy.from.source() == Source::Document && copy.from.field().is_none();
        let mut fresh = BTreeMap::new();
        if !indices.open.is_empty() {
            let fields = (!lookup.copies.iter().any(reads_all)).then_some(&self.fields_in_use);
            fresh = self.metadata.mappings_of_fields(&indices.expression, fields).await?;
        }
        let mappings: Vec<_> =
            indices.open.iter().map(|(name, known)| fresh.get(name).unwrap_or(known)).collect();
        Ok(copied_types(lookup, &mappings))
    }

    /// Reads the mappings now and then, beside the searches.
    pub async fn keep_fresh(self: Arc<Self>) {
        loop {
            tokio::time::sleep(REFRESH_INTERVAL).await;
            let Ok(listed) = self.list().await else { continue };
            let Ok(fresh) = self.with_mappings(listed).await else { continue };
            if self.current.lock().as_deref() != Some(&fresh) {
                self.mappings_have_changed.store(true, SeqCst);
                if let Err(failure) = self.read_after(self.mark()).await {
                    let reason = failure.to_string();
                    tracing::warn!(reason, "a changed mapping is not in use yet");
                }
            }
        }
    }

    async fn read(&self) -> SearchResult<Arc<Indices>> {
        let listed = self.list().await?;
        let current = self.current.lock().clone();
        if let Some(current) = &current
            && listed.listing.as_ref().is_some_and(Listing::has_uuids)
            && listed.listing == current.listing
            && listed.has_same_history(current)
            && self.maps_every_key_field(current)
            && !self.mappings_have_changed.swap(false, SeqCst)
        {
            return Ok(current.clone());
        }
        let fresh = self.with_mappings(listed).await?;
        let mut changed = fresh.open.clone();
        if let Some(current) = current {
            if *current == fresh {
                return Ok(current);
            }
            changed.retain(|name, mapping| current.open.get(name) != Some(mapping));
            for closed in fresh.closed().filter(|name| current.open.contains_key(*name)) {
                let message = "an index stays closed, so under a pattern it counts as deleted";
                tracing::warn!(index = closed, lookups_of = self.index, "{message}");
            }
        }
        // If this fails, the mappings from before the sub-field stay in use, and find every document.
        let coordinates = Vec::from_iter(self.coordinates());
        let transport = &*self.metadata.transport;
        refuse_unfilled_sub_fields(transport, &fresh.expression, &changed, &coordinates).await?;
        let fresh = Arc::new(fresh);
        *self.current.lock() = Some(fresh.clone());
        Ok(fresh)
    }

    fn coordinates(&self) -> impl Iterator<Item = &Coordinate> {
        self.lookups.iter().flat_map(|lookup| &lookup.coordinates)
    }

    /// If not, the next document may add the field, with no change to the index's UUID.
    fn maps_every_key_field(&self, indices: &Indices) -> bool {
        let has_all = |mapping: &Arc<Mapping>| {
            let mut names = self.coordinates().flat_map(Coordinate::fields);
            names.all(|name| MappedField::find(mapping, name, false).is_some())
        };
        indices.open.values().all(has_all)
    }

    /// Gives the entries of `index` that exist and their indices, without the mappings.
    async fn list(&self) -> SearchResult<Indices> {
        let expression = self.existing_entries().await?;
        let mut listing = Some(Listing::default());
        if !expression.is_empty() {
            listing = self.metadata.list(&expression).await?;
            if let (Some(listing), Some(current)) = (&listing, &*self.current.lock()) {
                let closed = listing.closed.iter().find(|name| current.open.contains_key(*name));
                self.closings.lock().note(closed.map(String::as_str), Instant::now())?;
            }
            if listing == Some(Listing::default()) {
                return Err(self.absent());
            }
        }
        let closings = self.closings.lock().count();
        Ok(Indices { expression, open: BTreeMap::new(), listing, closings })
    }

    async fn existing_entries(&self) -> SearchResult<String> {
        if !self.allows_absent {
            return Ok(self.index.clone());
        }
        let mut entries = Vec::new();
        for entry in self.index.split(',') {
            if entry.starts_with('-') && !entries.is_empty() {
                entries.push(entry);
            } else if self.seen.lock().contains(entry) || self.metadata.exists(entry).await? {
                self.seen.lock().insert(entry.to_owned());
                entries.push(entry);
            }
        }
        Ok(entries.join(","))
    }

    async fn with_mappings(&self, mut indices: Indices) -> SearchResult<Indices> {
        let Indices { expression, listing, .. } = &indices;
        if expression.is_empty() {
            return Ok(indices);
        }
        indices.open =
            self.metadata.mappings(expression, listing.as_ref(), &self.fields_in_use).await?;
        match indices.closed().next() {
            _ if !indices.open.is_empty() => {}
            Some(closed) => return Err(SearchFailure::closed(closed)),
            None => return Err(self.absent()),
        }
        Ok(indices)
    }

    fn absent(&self) -> SearchFailure {
        let fix = if self.current.lock().is_some() {
            "restore it"
        } else if self.index.contains("%{") || self.index.contains("${") {
            "`index` is not a template: write a pattern, and pick the index with a coordinate such as `concat('tenant-', /tenant) => _index`"
        } else {
            "create it, or set `allow_unmapped: true` if it comes later"
        };
        let message = format!("the index `{}` does not exist; {fix}", self.index);
        SearchFailure::needs_fix(Metadata::INDEX_KEY, message)
    }
}
