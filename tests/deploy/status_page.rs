//! The status page, in a browser. `UPDATE_DOCS=1` takes the manual's picture anew.

use std::{env, fs};

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::fixture::{Pipeline, numbered};
use crate::flights::Flights;
use crate::helm::text;
use crate::support::http::Reply;
use crate::support::inlay::Inlay;
use crate::support::record::Record;
use crate::tool::ROOT;

const MARKUP: &str =
    "</code><img src=x onerror='document.title=1'><script>document.title=1</script>";

#[test]
fn it_fits_a_phone_keeps_keys_as_text_and_refreshes_by_itself() {
    let pipeline = Pipeline::new(1);
    let worker =
        pipeline.inlay().set("http/show_keys", true).set("kafka/instance", "<b>one</b>").start();
    pipeline.send([MARKUP, &"w".repeat(500)].map(|key| Record::new(json!({"k": key}).to_string())));
    pipeline.wait_for_outputs(&worker, 2);
    let browser = Browser::start(320, 640);
    browser.open(&format!("http://{}/", worker.address()));

    let shown = || text(&browser.evaluate("document.body.innerText")).to_owned();
    assert!(shown().contains(MARKUP) && shown().contains("<b>one</b>"), "{}", shown());
    for (expression, expected) in [
        ("document.title", json!("inlay: <b>one</b>")),
        ("document.querySelectorAll('img, script, link').length", json!(0)),
        ("performance.getEntriesByType('resource').length", json!(0)),
        ("document.documentElement.scrollWidth", json!(320)),
        ("getComputedStyle(document.querySelector('td')).textAlign", json!("right")),
    ] {
        assert_eq!(browser.evaluate(expression), expected, "{expression}");
    }
    pipeline.things.proxy.intercept(|_, _| Reply::html(503));
    pipeline.send([numbered(1)]);
    worker.wait_until("the page to tell of the outage", || {
        shown().contains("Waiting for the search cluster")
            && shown().contains("Stalled: 0 records a second")
    });
}

#[test]
fn it_shows_the_flights_job() {
    let Flights { search, kafka, input } = &Flights::load();
    let mut config: Value = serde_yaml_ng::from_str(include_str!("../../config.yaml")).unwrap();
    for lookup in config["lookups"].as_array_mut().unwrap() {
        lookup["index"] = json!(search.name(text(&lookup["index"])));
    }
    let topics = json!({
        "brokers": kafka.brokers, "group": kafka.name("inlay"), "instance": "inlay-0",
        "input": input.name, "output": kafka.name("flights.enriched"),
    });
    let worker = (Inlay::new(config).set("kafka", topics).set("elasticsearch/url", &*search.url))
        .set("http/show_keys", true)
        .set("lookups/0/cache", json!({}))
        .set("lookups/1/preload/follow", "1s")
        .start();
    let browser = Browser::start(1020, 1000);
    let shown = || text(&browser.evaluate("document.body.innerText")).replace('\t', " ");
    worker.wait_until("the whole day", || {
        browser.open(&format!("http://{}/", worker.address()));
        ["output 842", "flights 0 0", "flights 1 0"].iter().all(|text| shown().contains(text))
    });
    for text in [
        "Keeping up: ",
        "hit 696 82.7%",
        "The cache answered",
        "The preloaded index answered",
        "\"SJU\" 20",
    ] {
        assert!(shown().contains(text), "{text} is not in\n{}", shown());
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        let prefixes = format!("/{}|{}/g", search.name(""), kafka.name(""));
        browser.evaluate(&format!(
            "document.body.innerHTML = document.body.innerHTML.replace({prefixes}, '')"
        ));
        fs::write(format!("{ROOT}/docs/status.png"), browser.screenshot()).unwrap();
    }
}
