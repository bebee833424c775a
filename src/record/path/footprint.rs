//! Which parts of a record a path may touch, erring towards too many.

use super::{Expression, Name, Path, RecordPath, Step, Target};

/// A place in a record and everything below it. `None` stands for any member or element.
#[derive(Clone, Debug, Default)]
pub struct Footprint(Vec<Option<Name>>);

impl Footprint {
    /// Whether one of the two may lie within the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|pair| match pair {
            (Some(mine), Some(theirs)) => mine == theirs,
            _ => true,
        })
    }

    pub fn elements(&self) -> Self {
        Self([&self.0[..], &[None]].concat())
    }
}

impl RecordPath {
    /// What is read when evaluation starts at `base`.
    pub fn reads(&self, base: &Footprint) -> Vec<Footprint> {
        let mut reads = Vec::new();
        self.expression.note_reads(base, &mut reads);
        reads
    }

    /// Where a selector leads from the record, and what its predicates read on the way.
    pub fn selects(&self) -> (Footprint, Vec<Footprint>) {
        let mut reads = Vec::new();
        let selected = match &self.expression {
            Expression::Path(path) => path.follow(&Footprint::default(), &mut reads),
            _ => Footprint::default(),
        };
        (selected, reads)
    }
}

impl Target {
    pub fn writes(&self, base: &Footprint) -> Footprint {
        self.path.follow(base, &mut Vec::new())
    }
}

impl Expression {
    fn note_reads(&self, base: &Footprint, reads: &mut Vec<Footprint>) {
        match self {
            Self::Literal(_) => {}
            Self::Path(path) => {
                let selected = path.follow(base, reads);
                reads.push(selected);
            }
            Self::Call(_, arguments) => {
                arguments.iter().for_each(|argument| argument.note_reads(base, reads))
            }
            Self::Compare(left, _, right) => {
                [left, right].iter().for_each(|side| side.note_reads(base, reads))
            }
            Self::Shared(_, inner) => inner.note_reads(base, reads),
        }
    }
}

impl Path {
    fn follow(&self, base: &Footprint, reads: &mut Vec<Footprint>) -> Footprint {
        let mut place = if self.absolute { Footprint::default() } else { base.clone() };
        for step in &self.steps {
            match step {
                Step::Member(name) => place.0.push(Some(name.clone())),
                Step::Element(_) | Step::Elements(_) | Step::Children => place.0.push(None),
                Step::Filter(predicate) => predicate.note_reads(&place, reads),
                // How far up it leads depends on the data, so it may be anywhere.
                Step::Parent => {
                    reads.push(Footprint::default());
                    return Footprint::default();
                }
            }
        }
        place
    }
}
