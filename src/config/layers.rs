//! Lays the files and the environment over each other, and remembers which of them set a key.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::{Map, Value};

use super::Problem;

const DEFAULT_FILE: &str = "config.yaml";

/// The files that `--config` names, the lowest first.
pub struct ConfigFiles {
    named: Vec<PathBuf>,
    /// Known once the files are loaded.
    pub(super) layers: OnceLock<Layers>,
}

pub(super) struct Layers {
    /// The lowest first.
    pub texts: Vec<Layer>,
    /// What the environment lays over those, with a variable's name in place of each value.
    pub variables: Map<String, Value>,
}

/// The settings of one file, or of a command's arguments.
pub(super) struct Layer {
    pub file: Option<PathBuf>,
    pub tree: Map<String, Value>,
}

impl ConfigFiles {
    pub fn new(named: Vec<PathBuf>) -> Self {
        Self { named, layers: OnceLock::new() }
    }

    /// Without the default.
    pub fn named(&self) -> Vec<&Path> {
        self.named.iter().map(PathBuf::as_path).collect()
    }

    /// The named files, or else the default.
    pub fn paths(&self) -> Vec<&Path> {
        if self.named.is_empty() { vec![Path::new(DEFAULT_FILE)] } else { self.named() }
    }

    /// Where there are several files, it begins with the one that has the problem's key.
    /// Its first line ends with the variables that set the key.
    pub fn describe(&self, problem: &Problem) -> String {
        let mut text = problem.to_string();
        if let Some(variables) = self.variables_at(&problem.key) {
            let by = if variables.is_object() { "in part by" } else { "by" };
            let note = format!(" (set {by} {})", names_in(variables).join(", "));
            text.insert_str(text.find('\n').unwrap_or(text.len()), &note);
        }
        let files = self.setting(&problem.key);
        if self.named.len() < 2 || files.is_empty() {
            return text;
        }
        let names = Vec::from_iter(files.iter().map(|file| file.display().to_string()));
        format!("{}: {text}", names.join(", "))
    }

    /// What a relative path under this key starts from.
    pub(super) fn directory_of(&self, key: &str) -> PathBuf {
        let file = self.setting(key).pop().or(self.paths().pop());
        file.and_then(Path::parent).map(Path::to_owned).unwrap_or_default()
    }

    /// The files from which the key has its value: one at most, unless that is a map.
    fn setting(&self, key: &str) -> Vec<&Path> {
        let mut files = Vec::new();
        if self.variables_at(key).is_some_and(Value::is_string) {
            return files;
        }
        for layer in self.layers.get().into_iter().flat_map(|layers| &layers.texts) {
            let Some(value) = value_at(&layer.tree, key) else { continue };
            if !value.is_object() {
                files.clear();
            }
            files.extend(layer.file.as_deref());
        }
        files
    }

    /// The name of the variable that sets the key, or a map of those that set keys below it.
    fn variables_at(&self, key: &str) -> Option<&Value> {
        value_at(&self.layers.get()?.variables, key)
    }
}

fn names_in(variables: &Value) -> Vec<&str> {
    match variables {
        Value::Object(below) => below.values().flat_map(names_in).collect(),
        name => Vec::from_iter(name.as_str()),
    }
}

/// Maps merge, and any other value replaces what lies below it.
pub(super) fn lay_over(lower: &mut Map<String, Value>, upper: Map<String, Value>) {
    for (key, value) in upper {
        match (lower.entry(key).or_insert(Value::Null), value) {
            (Value::Object(below), Value::Object(above)) => lay_over(below, above),
            (below, above) => *below = above,
        }
    }
}

/// The value at a key such as `lookups[0].index`, or the list that holds it. Names may have dots.
pub(super) fn value_at<'t>(tree: &'t Map<String, Value>, key: &str) -> Option<&'t Value> {
    tree.iter().find_map(|(name, value)| {
        let mut rest = key.strip_prefix(name.as_str())?;
        let Value::Object(map) = value else {
            return (rest.is_empty() || rest.starts_with(['.', '['])).then_some(value);
        };
        // One map stands for a list of itself.
        rest = rest.strip_prefix("[0]").unwrap_or(rest);
        if rest.is_empty() { Some(value) } else { value_at(map, rest.strip_prefix('.')?) }
    })
}
