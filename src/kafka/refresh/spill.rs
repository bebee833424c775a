//! Sorts more entries than fit in memory, in files that have no name and so outlive no process.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use grenad::{ChunkCreator, MergeFunction, MergerIter, SortAlgorithm, Sorter};

use crate::config::{Problem, Problems};

/// What one sorter holds before it writes a file.
const MEMORY: usize = 16 << 20;
/// A sorter that has so many files merges them. Three sorters can be open, and a process often may have only 1,024.
const MOST_FILES: usize = 200;

pub trait SpillEntry {
    /// Entries are sorted by these bytes.
    fn encode(&self, bytes: &mut Vec<u8>);

    fn decode(bytes: &[u8]) -> Self;
}

#[derive(Clone)]
pub struct SpillDirectory {
    path: PathBuf,
    create_file: fn(&Path) -> io::Result<File>,
}

impl SpillDirectory {
    /// Makes sure that it takes files.
    pub fn open(path: &Path) -> Result<Self, Problems> {
        let directory =
            Self { path: path.to_owned(), create_file: |path| tempfile::tempfile_in(path) };
        let Err(error) = directory.create() else { return Ok(directory) };
        let message = format!(
            "cannot make a file in `{}`: {}; name a directory that this user may write to",
            path.display(),
            error.kind()
        );
        Err(Problem::new("--spill-directory", message).into())
    }

    pub fn sorter<T>(&self) -> DiskSorter<T> {
        let mut builder = Sorter::builder(KeepOne).chunk_creator(self.clone());
        builder.dump_threshold(MEMORY).max_nb_chunks(MOST_FILES);
        // With one level, the index of a file would be in memory whole.
        builder.index_levels(2).sort_algorithm(SortAlgorithm::Unstable);
        DiskSorter {
            sorter: builder.build(),
            directory: self.clone(),
            encoded: Vec::new(),
            count: 0,
            entry: PhantomData,
        }
    }

    fn explain(&self, error: grenad::Error) -> anyhow::Error {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let path = self.path.display();
        match error {
            grenad::Error::Io(error)
                if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) =>
            {
                anyhow!(
                    "the disk of `{path}` is full; make room for 100 bytes for each record of the input and of the tables, or give another --spill-directory"
                )
            }
            error => anyhow!("cannot sort keys in `{path}`: {error}"),
        }
    }
}

impl ChunkCreator for SpillDirectory {
    type Chunk = File;
    type Error = io::Error;

    fn create(&self) -> io::Result<File> {
        (self.create_file)(&self.path)
    }
}

/// A whole entry is its key, so there are no values to merge.
struct KeepOne;

impl MergeFunction for KeepOne {
    type Error = Infallible;

    fn merge<'a>(&self, _: &[u8], _: &[Cow<'a, [u8]>]) -> Result<Cow<'a, [u8]>, Infallible> {
        Ok(Cow::Borrowed(&[]))
    }
}

pub struct DiskSorter<T> {
    sorter: Sorter<KeepOne, SpillDirectory>,
    directory: SpillDirectory,
    encoded: Vec<u8>,
    pub count: u64,
    entry: PhantomData<T>,
}

impl<T: SpillEntry> DiskSorter<T> {
    pub fn push(&mut self, entry: &T) -> anyhow::Result<()> {
        self.count += 1;
        self.encoded.clear();
        entry.encode(&mut self.encoded);
        self.sorter.insert(&self.encoded, b"").map_err(|error| self.directory.explain(error))
    }

    pub fn sort(self) -> anyhow::Result<Sorted<T>> {
        let Self { sorter, directory, .. } = self;
        let merger = sorter.into_stream_merger_iter().map_err(|error| directory.explain(error))?;
        let mut sorted = Sorted { merger, directory, first: None, taken: 0 };
        sorted.first = sorted.read()?;
        Ok(sorted)
    }
}

pub struct Sorted<T> {
    merger: MergerIter<File, KeepOne>,
    directory: SpillDirectory,
    first: Option<T>,
    pub taken: u64,
}

impl<T: SpillEntry> Sorted<T> {
    pub fn peek(&self) -> Option<&T> {
        self.first.as_ref()
    }

    pub fn pop(&mut self) -> anyhow::Result<Option<T>> {
        self.pop_if(|_| true)
    }

    pub fn pop_if(&mut self, is_wanted: impl FnOnce(&T) -> bool) -> anyhow::Result<Option<T>> {
        if !self.first.as_ref().is_some_and(is_wanted) {
            return Ok(None);
        }
        self.taken += 1;
        let second = self.read()?;
        Ok(std::mem::replace(&mut self.first, second))
    }

    fn read(&mut self) -> anyhow::Result<Option<T>> {
        let found = self.merger.next().map_err(|error| self.directory.explain(error))?;
        Ok(found.map(|(key, _)| T::decode(key)))
    }
}

#[cfg(test)]
mod tests {
    use bytes::{Buf, BufMut};

    use super::*;

    const ENTRY_SIZE: usize = 1000;
    const ENTRIES_IN_THREE_FILES: u32 = (5 * MEMORY / 2 / ENTRY_SIZE) as u32;

    struct Padded(u32);

    impl SpillEntry for Padded {
        fn encode(&self, bytes: &mut Vec<u8>) {
            bytes.put_u32(self.0);
            bytes.put_bytes(0, ENTRY_SIZE);
        }

        fn decode(mut bytes: &[u8]) -> Self {
            Self(bytes.get_u32())
        }
    }

    #[test]
    fn entries_come_back_in_order_from_files_that_leave_no_trace() {
        let directory = tempfile::tempdir().unwrap();
        let mut sorter = SpillDirectory::open(directory.path()).unwrap().sorter();
        let mut numbers = Vec::from_iter(0..ENTRIES_IN_THREE_FILES);
        fastrand::Rng::with_seed(1).shuffle(&mut numbers);
        numbers.into_iter().for_each(|number| sorter.push(&Padded(number)).unwrap());
        assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 0);

        let mut sorted = sorter.sort().unwrap();
        let numbers = std::iter::from_fn(|| sorted.pop().unwrap().map(|entry| entry.0));
        assert!(numbers.eq(0..ENTRIES_IN_THREE_FILES));
    }

    #[test]
    fn a_full_disk_is_named_with_its_fix() {
        let full = SpillDirectory {
            path: "/spill".into(),
            create_file: |_| File::options().write(true).open("/dev/full"),
        };
        let mut sorter = full.sorter();
        let while_pushing = (0..).find_map(|number| sorter.push(&Padded(number)).err());
        let at_the_end = full.sorter::<Padded>().sort().err();
        for error in [while_pushing, at_the_end] {
            let message = error.unwrap().to_string();
            assert!(message.starts_with("the disk of `/spill` is full; make room"), "{message}");
        }
    }
}
