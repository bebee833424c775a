//! The members that a job adds at the end of a record which has none of them.

use super::json::Name;

/// For each of the job's writes, its value as JSON, if it has one for this record.
pub type Written<'a> = [Option<&'a str>];

#[derive(Clone, Debug, Default)]
pub struct Tail {
    pub members: Vec<(Name, Addition)>,
    /// The most bytes that its names and their punctuation take.
    size_of_names: usize,
}

#[derive(Clone, Debug)]
pub enum Addition {
    /// The value of the write at this position.
    Value(usize),
    /// It is left out if none of its members has a value.
    Object(Tail),
}

impl Tail {
    /// Adds the target of the next write. Gives `None` if the order of the members, or what one
    /// holds, would then depend on which writes have a value.
    pub fn push(&mut self, path: &[&Name], write: usize) -> Option<()> {
        let (&name, below) = path.split_first()?;
        self.size_of_names +=
            path.iter().map(|name| name.quoted().len() + ",:{}".len()).sum::<usize>();
        if let Some((last, Addition::Object(object))) = self.members.last_mut()
            && last == name
        {
            return object.push(below, write);
        }
        if self.member(name.plain()).is_some() {
            return None;
        }
        let mut addition = Addition::Value(write);
        if !below.is_empty() {
            let mut object = Self::default();
            object.push(below, write)?;
            addition = Addition::Object(object);
        }
        self.members.push((name.clone(), addition));
        Some(())
    }

    pub fn member(&self, name: &str) -> Option<&Addition> {
        self.members.iter().find(|(own, _)| own.plain() == name).map(|(_, addition)| addition)
    }

    pub fn has_value(&self, written: &Written<'_>) -> bool {
        self.members.iter().any(|(_, addition)| addition.has_value(written))
    }

    /// The most bytes that it adds to a record.
    pub fn most_bytes(&self, written: &Written<'_>) -> usize {
        self.size_of_names + written.iter().flatten().map(|value| value.len()).sum::<usize>()
    }

    /// Writes the object with the members that have a value after its own.
    pub fn write_after(&self, object: &str, written: &Written<'_>, out: &mut String) {
        if !self.has_value(written) {
            out.push_str(object);
        } else if object[1..].trim_ascii_start() == "}" {
            self.write_json(written, '{', out);
        } else {
            out.push_str(&object[..object.len() - 1]);
            self.write_json(written, ',', out);
        }
    }

    /// Writes the members that have a value and a closing brace, with `first` before them.
    fn write_json(&self, written: &Written<'_>, first: char, out: &mut String) {
        let mut separator = first;
        for (name, addition) in &self.members {
            if !addition.has_value(written) {
                continue;
            }
            out.push(std::mem::replace(&mut separator, ','));
            out.push_str(name.quoted());
            out.push(':');
            match addition {
                Addition::Value(write) => out.push_str(written[*write].unwrap_or_default()),
                Addition::Object(object) => object.write_json(written, '{', out),
            }
        }
        out.push('}');
    }
}

impl Addition {
    fn has_value(&self, written: &Written<'_>) -> bool {
        match self {
            Self::Value(write) => written[*write].is_some(),
            Self::Object(object) => object.has_value(written),
        }
    }
}
