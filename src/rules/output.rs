//! Shapes a record after the lookups, and says under what key and to which topics it leaves.

use std::cell::OnceCell;
use std::sync::Arc;

use smallvec::SmallVec;

use super::set::{SetRule, SetStep, first_false};
use crate::config::RouteId;
use crate::record::json::{self, Json, Location};
use crate::record::path::{Cursor, Outcomes, RecordPath, Scope};
use crate::record::{Copies, Envelope, Rejection};

/// The values of most rules fit in so many bytes, so their text is neither grown nor shrunk.
const SMALL_TEXT: usize = 128;

#[derive(Debug)]
pub struct Output {
    pub set: Vec<SetRule>,
    pub(super) remove: Vec<RecordPath>,
    pub(super) key: Option<RecordPath>,
    pub(super) headers: Vec<(Arc<str>, RecordPath)>,
    pub routes: Vec<RouteRule>,
}

#[derive(Debug)]
pub struct RouteRule {
    pub when: Vec<RecordPath>,
    /// As written.
    pub topic: String,
    pub also: bool,
}

/// All that `output` decides about a record besides its value.
#[derive(Default)]
pub struct Labels {
    pub key: Option<String>,
    /// They replace the record's own of the same names.
    pub headers: Vec<(Arc<str>, String)>,
    /// The routes that get a copy, and the one that takes the record.
    pub copies: Vec<RouteId>,
    pub route: Option<RouteId>,
}

/// What `explain` is told.
pub enum ShapingStep<'s, 'a> {
    Set(&'s SetRule, SetStep<'s, 'a>),
    Removed(&'s RecordPath, usize),
}

/// A record as the lookups left it.
pub struct Enriched<'a, 'o> {
    pub record: Json<'a>,
    /// The bytes of its text.
    pub size: usize,
    pub envelope: Envelope<'a>,
    pub outcomes: &'o Outcomes,
    /// The memory that working on it may take.
    pub room: usize,
    /// Only a record with a schema has values that their JSON does not show in full.
    pub has_schema: bool,
}

/// What `set` wrote into a record.
#[derive(Clone, Copy)]
pub struct SetValues<'s> {
    /// For each rule, the values that it gave, end to end.
    pub texts: &'s [OnceCell<String>],
    pub copies: &'s Copies,
}

/// Where the values stand that `remove` takes from a record.
pub struct Removals(SmallVec<[Location; 4]>);

impl Removals {
    pub fn apply(mut self, record: &mut Json<'_>) {
        self.0.sort_unstable();
        record.remove(&self.0.iter().map(Location::as_slice).collect::<SmallVec<[_; 4]>>());
    }
}

impl Labels {
    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let headers: usize =
            self.headers.iter().map(|header| size_of_val(header) + header.1.len()).sum();
        size_of::<Self>() + self.key.as_ref().map_or(0, String::len) + headers
    }
}

impl Output {
    pub fn paths(&self) -> impl Iterator<Item = &RecordPath> {
        let in_elements = self.set_under_each().flat_map(SetRule::paths);
        self.record_paths().chain(in_elements)
    }

    /// Whether a value or a header that it writes comes from `now()`.
    pub fn writes_present_time(&self) -> bool {
        let headers = self.headers.iter().map(|(_, path)| path);
        self.set.iter().map(|rule| &rule.from).chain(headers).any(RecordPath::calls_now)
    }

    pub fn set_under_each(&self) -> impl Iterator<Item = &SetRule> {
        self.set.iter().filter(|rule| rule.each.is_some())
    }

    /// The paths for which `.` is the record.
    pub fn record_paths(&self) -> impl Iterator<Item = &RecordPath> {
        let without_each = self.set.iter().filter(|rule| rule.each.is_none());
        let each = self.set.iter().flat_map(|rule| &rule.each);
        let set = without_each.flat_map(SetRule::paths).chain(each);
        let headers = self.headers.iter().map(|(_, path)| path);
        let routes = self.routes.iter().flat_map(|route| &route.when);
        set.chain(&self.remove).chain(&self.key).chain(headers).chain(routes)
    }

    /// `write` is given the shaped record, which borrows from this call, and what `set` wrote into it.
    pub fn shape<T>(
        &self,
        enriched: Enriched<'_, '_>,
        tell: &mut dyn FnMut(ShapingStep<'_, '_>),
        write: impl FnOnce(&Json<'_>, SetValues<'_>) -> Result<T, Rejection>,
    ) -> Result<(T, Labels), Rejection> {
        // Declared first, so that the record can borrow them.
        let values: SmallVec<[OnceCell<String>; 4]> =
            self.set.iter().map(|_| OnceCell::new()).collect();
        let Enriched { record, mut size, envelope, outcomes, mut room, has_schema } = enriched;
        let mut record = record.reborrow();
        let new_scope = |size, room| Scope::new(envelope, size, room).with_outcomes(outcomes);
        let mut copies = Copies::default();

        for (rule, kept) in self.set.iter().zip(&values) {
            let (mut scope, mut text) = (new_scope(size, room), String::with_capacity(SMALL_TEXT));
            let results = rule.evaluate(&record, &scope, &mut text)?;
            // Values are known by their addresses, so the text must not move from here on.
            text.shrink_to(SMALL_TEXT);
            let text = kept.get_or_init(|| text);
            if has_schema {
                scope = new_scope(size, scope.room());
                rule.trace(&results, text, &record, &scope, &mut copies)?;
            }
            (room, size) = (scope.room(), size + text.len());
            rule.write(results, text, &mut record, |step| tell(ShapingStep::Set(rule, step)))?;
        }

        let scope = new_scope(size, room);
        let labels = self.labels(&record, &scope)?;
        self.locate_removals(&record, &scope, tell)?.apply(&mut record);
        Ok((write(&record, SetValues { texts: &values, copies: &copies })?, labels))
    }

    pub(super) fn labels<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
    ) -> Result<Labels, Rejection> {
        let key = self.key.as_ref().map(|key| key.single_text(&Cursor::root(record), scope));
        Ok(Labels {
            key: key.transpose()?.flatten(),
            ..self.headers_and_routes(record, scope, |_| true)?
        })
    }

    pub(super) fn locate_removals<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        tell: &mut dyn FnMut(ShapingStep<'_, '_>),
    ) -> Result<Removals, Rejection> {
        let mut locations = SmallVec::new();
        for path in &self.remove {
            let before = locations.len();
            path.locate_all(record, scope, |location| locations.push(location))?;
            tell(ShapingStep::Removed(path, locations.len() - before));
        }
        Ok(Removals(locations))
    }

    /// A tombstone has no members, so a route that asks only about members says nothing of it.
    pub fn label_tombstone(
        &self,
        envelope: Envelope<'_>,
        room: usize,
    ) -> Result<Labels, Rejection> {
        let applies = |route: &RouteRule| route.when.iter().all(RecordPath::calls_kafka_function);
        let (record, scope) = (Json::empty_object(), Scope::new(envelope, 0, room));
        let mut labels = self.headers_and_routes(&record, &scope, applies)?;
        // It deletes a record only under the key that this was given.
        if let Some(key) = self.key.as_ref().filter(|key| key.calls_kafka_function()) {
            labels.key = key.single_text(&Cursor::root(&record), &scope)?;
        }
        Ok(labels)
    }

    fn headers_and_routes<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        applies: fn(&RouteRule) -> bool,
    ) -> Result<Labels, Rejection> {
        let (root, mut labels) = (Cursor::root(record), Labels::default());
        for (name, path) in &self.headers {
            for value in path.evaluate(&root, scope)? {
                let text = value.text().map_err(|error| path.annotate(error))?;
                scope.occupy(size_of::<(Arc<str>, String)>() + text.len())?;
                let text = if value.is_container() { json::compact(&text) } else { text.into() };
                labels.headers.push((name.clone(), text));
            }
        }
        for (position, route) in self.routes.iter().enumerate() {
            if !applies(route) || first_false(&route.when, &root, scope)?.is_some() {
                continue;
            }
            if !route.also {
                labels.route = Some(RouteId(position));
                break;
            }
            labels.copies.push(RouteId(position));
        }
        Ok(labels)
    }
}
