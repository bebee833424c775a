//! Renders the chart.

use std::fs;

use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::process::Finished;
use crate::tool;

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/helm/inlay");
pub const NAMESPACE: &str = "data";

pub fn template(release: &str, values: &Value, more: &[&str]) -> Finished {
    let arguments = ["template", release, CHART, "--namespace", NAMESPACE, "--values", "-"];
    tool::run("helm", &[&arguments, more].concat(), &values.to_string())
}

pub struct Release {
    pub yaml: String,
    pub objects: Vec<Value>,
}

impl Release {
    pub fn new(values: &Value) -> Self {
        Self::from(template("orders", values, &[]))
    }

    pub fn with_config_file(text: &str, values: &Value) -> Self {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let setting = format!("config={}", file.path().display());
        Self::from(template("orders", values, &["--set-file", &setting]))
    }

    pub fn object(&self, kind: &str) -> &Value {
        let found = self.objects.iter().find(|object| object["kind"] == kind);
        found.unwrap_or_else(|| panic!("no {kind} in\n{}", self.yaml))
    }

    /// The Deployment or the StatefulSet.
    pub fn workers(&self) -> &Value {
        self.objects.iter().find(|object| object["apiVersion"] == "apps/v1").unwrap()
    }

    pub fn pod(&self) -> &Value {
        &self.workers()["spec"]["template"]
    }
}

impl From<Finished> for Release {
    fn from(helm: Finished) -> Self {
        let helm = helm.exits(0);
        assert_eq!(helm.stderr, "");
        let documents = serde_yaml_ng::Deserializer::from_str(&helm.stdout);
        let objects = documents.map(|document| Value::deserialize(document).unwrap()).collect();
        Self { yaml: helm.stdout.clone(), objects }
    }
}

/// The elements of a list that may be absent.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
