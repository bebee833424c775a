//! Runs a case through `inlay test`, which has to give the server's result or to leave the record to it.

use serde_json::{Map, Value, json};

use crate::case::{Case, Expectation, expand};
use crate::support::inlay::Inlay;

impl Case {
    /// How many of its records `inlay test` decides.
    pub fn run_without_server(&self) -> usize {
        // A test file has no place for settings or `subobjects`, and its documents are plain JSON.
        let (Some(indices), None) = (self.given_indices(), &self.refused) else { return 0 };
        let tests: Vec<_> = self.records.iter().map(as_test).collect();
        let mut config = self.config.clone();
        config.insert("lookups".into(), self.lookups.clone().into());
        let file = serde_yaml_ng::to_string(&json!({"indices": indices, "tests": tests})).unwrap();
        let finished =
            Inlay::new(config.into()).file("tests.yaml", file).execute(&["test", "tests.yaml"], "");
        let count = |text| finished.stdout.matches(text).count();
        let (passed, undecided) = (count("ok      record"), count("cannot be decided here"));
        assert_eq!(passed + undecided, tests.len(), "{}:\n{:.3000}", self.name, finished.stdout);
        passed
    }

    fn given_indices(&self) -> Option<Map<String, Value>> {
        let mut given = Map::new();
        for (name, index) in &self.indices {
            let mut documents = Vec::from_iter(expand(&index.bulk).lines().map(String::from));
            for (id, text) in &index.documents {
                serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
                let members = text.trim_start().strip_prefix('{')?;
                let comma = if members.trim_start().starts_with('}') { "" } else { "," };
                documents.insert(0, format!(r#"{{"_id":{}{comma}{members}"#, json!(id)));
            }
            index.mappings.get("subobjects").is_none().then_some(())?;
            index.settings.keys().all(|name| name == "number_of_shards").then_some(())?;
            given.insert(name.clone(), json!({"mappings": index.mappings, "aliases": index.aliases, "documents": documents}));
        }
        Some(given)
    }
}

fn as_test(record: &Expectation) -> Value {
    let mut test = json!({"name": "record", "in": expand(&record.input)});
    if let Some(kind) = &record.rejected {
        test["rejected"] = json!(kind);
    } else if record.dropped {
        test["dropped"] = json!(true);
    } else {
        test["out"] = json!(expand(
            record.unmatched.as_ref().or(record.out.as_ref()).unwrap_or(&record.input)
        ));
    }
    test
}
