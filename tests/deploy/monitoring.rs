//! The metrics page, the alerts and the dashboard, before a real Prometheus.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::fixture::Pipeline;
use crate::helm::{items, text};
use crate::support::http;
use crate::support::process::Process;
use crate::support::server::free_port;
use crate::tool::{self, ROOT};

const DASHBOARD: &str = include_str!("../../deploy/grafana/dashboard.json");
const ALERTS: &str = include_str!("../../deploy/helm/inlay/files/alerts.yaml");
const ALERT_TESTS: &str = include_str!("alerts.test.yaml");

struct Prometheus {
    process: Process,
    address: String,
    _config: NamedTempFile,
}

impl Prometheus {
    fn scraping(worker: &Process) -> Self {
        let job = json!({"job_name": "inlay", "static_configs": [{"targets": [worker.address()]}]});
        let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, config.to_string()).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let arguments = [
            &*format!("--config.file={}", file.path().display()),
            &format!("--web.listen-address={address}"),
            "--storage.tsdb.path=data",
        ];
        Self { process: tool::spawn("prometheus", &arguments), address, _config: file }
    }

    /// A division of zero by zero is a result to Prometheus, but no data to a reader.
    fn wait_for_data(&self, query: &str) {
        self.process.wait_until(query, || {
            let request = http::client().get(format!("http://{}/api/v1/query", self.address));
            let reply = request.query(&[("query", query)]).send();
            let Ok(reply) = reply.and_then(|reply| reply.json::<Value>()) else { return false };
            assert_eq!(reply["status"], "success", "{query}: {reply}");
            items(&reply["data"]["result"]).any(|series| series["value"][1] != "NaN")
        });
    }
}

/// With a cached and a preloaded lookup, so that it has every metric.
fn busy_worker(pipeline: &Pipeline) -> Process {
    let inlay = pipeline.inlay();
    let lookup = |name: &str| {
        let mut lookup = inlay.config()["lookups"][0].clone();
        (lookup["name"], lookup[name]) = (json!(name), json!({}));
        lookup
    };
    let lookups = json!([inlay.config()["lookups"][0], lookup("cache"), lookup("preload")]);
    inlay.set("lookups", lookups).start()
}

fn alerts() -> Vec<Value> {
    let file: Value = serde_yaml_ng::from_str(ALERTS).unwrap();
    file["groups"][0]["rules"].as_array().unwrap().clone()
}

#[test]
fn every_query_of_the_dashboard_and_every_selector_of_the_alerts_finds_data() {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let targets = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"]));
    let fill_in = |query: &str| query.replace("$job", "inlay").replace("$__rate_interval", "1m");
    let queries: Vec<_> = targets.map(|target| fill_in(text(&target["expr"]))).collect();
    let selector = regex::Regex::new(r"\w+\{job=[^}]*\}").unwrap();
    let selectors: Vec<_> = selector.find_iter(ALERTS).map(|found| found.as_str()).collect();
    assert_eq!(queries.len(), DASHBOARD.matches(r#""expr""#).count());
    assert!(selectors.len() >= alerts().len());
    let jobs = text(&dashboard["templating"]["list"][1]["query"]);
    let jobs = jobs.strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(", job)"));

    let pipeline = Pipeline::new(2);
    let worker = busy_worker(&pipeline);
    let prometheus = Prometheus::scraping(&worker);
    pipeline.while_sending(|| {
        let all = queries.iter().map(String::as_str).chain(selectors).chain([jobs.unwrap()]);
        all.for_each(|query| prometheus.wait_for_data(query));
    });
}

#[test]
fn the_live_page_passes_promtool_and_each_of_its_metrics_is_documented() {
    let pipeline = Pipeline::new(1);
    let worker = busy_worker(&pipeline);
    pipeline.send_numbered(0..100);
    pipeline.wait_for_outputs(&worker, 100);
    worker.wait_until("a report of lag", || worker.metrics().contains("inlay_consumer_lag"));

    let page = worker.metrics();
    assert_eq!(tool::run("promtool", &["check", "metrics"], &page).exits(0).stderr, "");
    let manual = include_str!("../../docs/operations.md");
    for line in page.lines().filter(|line| line.starts_with("# TYPE inlay_")) {
        let name = line.split(' ').nth(2).unwrap();
        assert!(manual.contains(&format!("| `{name}` |")), "docs/operations.md lacks {name}");
    }
}

#[test]
fn each_alert_fires_when_it_should_and_not_otherwise() {
    let tests = format!("{ROOT}/tests/deploy/alerts.test.yaml");
    tool::run("promtool", &["test", "rules", &tests], "").exits(0);
    for alert in alerts() {
        let name = text(&alert["alert"]);
        assert!(ALERT_TESTS.contains(&format!("alertname=\"{name}\"")), "{name} has no test");
    }
}
