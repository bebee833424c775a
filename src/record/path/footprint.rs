//! Which parts of a record a path may touch, erring towards too many.

use super::{Expression, Name, Path, RecordPath, Step, Target};

/// A place in a record and everything below it.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// `None` stands for any member or element.
    steps: Vec<Option<Name>>,
    /// The place meant is at an unknown depth below `steps`, so further steps tell nothing.
    is_vague: bool,
    /// Whether a member's name may stand for several of `steps`, joined by dots.
    pub has_dotted_names: bool,
}

impl Footprint {
    /// Whether one of the two may lie within the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.steps.iter().zip(&other.steps).all(|pair| match pair {
            (Some(mine), Some(theirs)) => mine == theirs,
            _ => true,
        })
    }

    /// The member of the record in which it lies. `None` if that may be any.
    pub fn top_member(&self) -> Option<&str> {
        self.steps.first()?.as_ref().map(Name::plain)
    }

    pub fn elements(&self) -> Self {
        self.clone().step(None)
    }

    pub fn member(&self, name: &str) -> Self {
        self.clone().step(Some(&Name::new(name)))
    }

    pub fn anywhere_below(&self) -> Self {
        Self { is_vague: true, ..self.clone() }
    }

    fn step(mut self, name: Option<&Name>) -> Self {
        if !self.is_vague {
            self.steps.push(name.cloned());
        }
        self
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
        for operand in self.operands() {
            operand.note_reads(base, reads);
        }
        match self {
            Self::Path(path) => {
                let selected = path.follow(base, reads);
                reads.push(selected);
            }
            // Their predicates may read anything.
            Self::Within(_, steps) if steps.iter().any(|step| matches!(step, Step::Filter(_))) => {
                reads.push(Footprint::default());
            }
            _ => {}
        }
    }
}

impl Path {
    fn follow(&self, base: &Footprint, reads: &mut Vec<Footprint>) -> Footprint {
        let start = if self.absolute { Footprint::default() } else { base.clone() };
        self.steps.iter().fold(start, |place, step| match step {
            Step::Member(name) => place.step(Some(name)),
            // After a `*`, which may have stood for a dotted name, the depth is unknown.
            Step::Dotted(_) if place.steps.contains(&None) => Footprint { is_vague: true, ..place },
            Step::Dotted(names) => {
                let parts = names.names().flat_map(|name| name.plain().split('.'));
                let place = Footprint { has_dotted_names: true, ..place };
                parts.fold(place, |place, part| place.step(Some(&Name::new(part))))
            }
            Step::Element(_) | Step::Elements(_) | Step::Children => place.step(None),
            Step::Members(_) | Step::Descendants { .. } => Footprint { is_vague: true, ..place },
            // On an array, a predicate steps into the elements.
            Step::Filter(predicate) => {
                let place = Footprint { is_vague: true, ..place };
                predicate.note_reads(&place, reads);
                place
            }
            // How far up it leads depends on the data.
            Step::Parent => Footprint { is_vague: true, ..Footprint::default() },
        })
    }
}
