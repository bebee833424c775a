//! What is wrong with a configuration: all of it at once, each with its key.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub key: String,
    /// The value and the fix.
    pub message: String,
}

impl Problem {
    pub fn new(key: impl Into<String>, message: impl fmt::Display) -> Self {
        Self { key: key.into(), message: message.to_string() }
    }

    pub fn log_as_warning(&self) {
        tracing::warn!(key = self.key, "{}", self.message);
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.key, self.message)
    }
}

/// As an error, this makes the process exit with code 2.
#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{}", .errors.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Problems {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// Keys whose values were left out for being unreadable. What follows from that is no news.
    unreadable: Vec<String>,
}

impl Problems {
    pub fn add(&mut self, key: impl Into<String>, message: impl fmt::Display) {
        self.push(Problem::new(key, message));
    }

    pub fn push(&mut self, problem: Problem) {
        if !self.unreadable.iter().any(|key| is_within(key, &problem.key))
            && !self.errors.contains(&problem)
        {
            self.errors.push(problem);
        }
    }

    pub fn warn(&mut self, key: impl Into<String>, message: impl fmt::Display) {
        let warning = Problem::new(key, message);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn add_unreadable(&mut self, key: String, message: impl fmt::Display) {
        self.add(key.clone(), message);
        self.unreadable.push(key);
    }

    /// The value, or `None` once its error is noted under `key`.
    pub fn note<T>(
        &mut self,
        key: impl Into<String>,
        result: Result<T, impl fmt::Display>,
    ) -> Option<T> {
        result.map_err(|error| self.add(key, error)).ok()
    }

    /// Whether there is no error at or below this key.
    pub fn is_sound(&self, section: &str) -> bool {
        !self.errors.iter().any(|problem| is_within(&problem.key, section))
    }

    pub fn absorb(&mut self, other: Self) {
        for problem in other.errors {
            self.push(problem);
        }
        self.warnings.extend(other.warnings);
    }

    /// Fails if there are errors, and otherwise gives the warnings.
    pub fn into_result(self) -> Result<Vec<Problem>, Self> {
        if self.errors.is_empty() { Ok(self.warnings) } else { Err(self) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self::from_iter([problem])
    }
}

impl FromIterator<Problem> for Problems {
    fn from_iter<I: IntoIterator<Item = Problem>>(problems: I) -> Self {
        Self { errors: problems.into_iter().collect(), ..Self::default() }
    }
}

fn is_within(key: &str, section: &str) -> bool {
    key.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
