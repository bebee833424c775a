//! What a job does besides its lookups. The peers have the same in Shape.java and flights.yaml.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Shape {
    /// It only adds what the lookups find.
    Plain,
    /// A function, a predicate, a rename and a removal.
    Flights,
    /// A lookup and a total for each line of an order, and the sum of the totals.
    Lines,
}

impl Shape {
    /// Changes inlay's configuration of the plain job.
    pub fn configure(self, config: &mut Value) {
        match self {
            Self::Plain => {}
            Self::Flights => {
                config["lookups"][0]["coordinates"] = json!("toUpperCase(/carrier) => carrier");
                config["lookups"][1]["when"] = json!("/distance > 500");
                config["output"] = json!({"set": ["/dep_delay => /delay"], "remove": ["/dep_delay", "/time_hour"]});
            }
            Self::Lines => {
                let lookup = &mut config["lookups"][0];
                lookup["each"] = json!("/lines[*]");
                lookup["coordinates"] = json!("./sku => sku");
                lookup["copy"] = json!(["$.name => ./product/name", "$.cents => ./product/cents"]);
                config["output"] = json!({"set": [
                    {"each": "/lines[*]", "from": "multiply(./quantity, ./product/cents)", "to": "./total"},
                    "sum(/lines[*]/total) => /total",
                ]});
            }
        }
    }
}
