//! Indices on a real search server, private to one test.

use std::fmt::Display;

use parking_lot::Mutex;
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::{http, unique_prefix, wait_until};

const BULK_BYTES: usize = 4 << 20;

/// Takes short index names and prefixes them. Deletes its indices when dropped.
pub struct Search {
    pub url: String,
    prefix: String,
    created: Mutex<Vec<String>>,
}

impl Search {
    pub fn new(url: &str) -> Self {
        Self {
            url: url.trim_end_matches('/').to_owned(),
            prefix: unique_prefix(),
            created: Mutex::default(),
        }
    }

    pub fn from_env() -> Self {
        let url = std::env::var("INLAY_TEST_SEARCH_URL");
        Self::new(url.as_deref().unwrap_or("http://127.0.0.1:9200"))
    }

    /// OpenSearch, whichever server is the main one.
    pub fn opensearch() -> Self {
        let url = std::env::var("INLAY_TEST_OPENSEARCH_URL");
        Self::new(url.as_deref().unwrap_or("http://127.0.0.1:9201"))
    }

    /// `elasticsearch` or `opensearch`, and the numbers of its version.
    pub fn product(&self) -> (&'static str, Vec<u32>) {
        let nodes = send(http::client().get(format!("{}/_nodes/_local/process", self.url)));
        let node = nodes["nodes"].as_object().unwrap().values().next().unwrap();
        let version =
            node["version"].as_str().unwrap().split('.').map_while(|part| part.parse().ok());
        (
            if node["build_flavor"].is_null() { "opensearch" } else { "elasticsearch" },
            version.collect(),
        )
    }

    /// What the server calls an index, alias, pattern or comma list.
    pub fn name(&self, short: &str) -> String {
        let names = short.split(',').map(|name| self.prefix.clone() + name);
        names.collect::<Vec<_>>().join(",")
    }

    /// `definition` may hold `mappings` and `settings`.
    pub fn create(&self, index: &str, mut definition: Value) {
        // One node cannot place a replica.
        let replicas = &mut definition["settings"]["number_of_replicas"];
        *replicas = json!(replicas.as_u64().unwrap_or(0));
        self.created.lock().push(index.to_owned());
        send(self.request(Method::PUT, index, "").json(&definition));
    }

    /// Adds to the index's mapping.
    pub fn map(&self, index: &str, mappings: Value) {
        send(self.request(Method::PUT, index, "/_mapping").json(&mappings));
    }

    /// Stores each document by id exactly as written, line breaks included.
    pub fn put(
        &self,
        index: &str,
        documents: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) {
        for (id, text) in documents {
            let request = self.request(Method::PUT, index, &format!("/_doc/{id}"));
            send(request.header("content-type", "application/json").body(text.to_string()));
        }
        self.refresh(index);
    }

    /// Stores bytes that need not be UTF-8. Returns whether the server took them.
    pub fn put_bytes(&self, index: &str, id: &str, bytes: &[u8]) -> bool {
        let request = self.request(Method::PUT, index, &format!("/_doc/{id}?refresh=true"));
        let response =
            request.header("content-type", "application/json").body(bytes.to_vec()).send();
        response.unwrap().status().is_success()
    }

    pub fn delete_document(&self, index: &str, id: &str) {
        send(self.request(Method::DELETE, index, &format!("/_doc/{id}?refresh=true")));
    }

    pub fn configure(&self, index: &str, settings: Value) {
        send(self.request(Method::PUT, index, "/_settings").json(&settings));
    }

    pub fn close(&self, index: &str) {
        send(self.request(Method::POST, index, "/_close"));
    }

    /// Stores many documents of one line each.
    pub fn bulk(&self, index: &str, documents: impl IntoIterator<Item = impl Display>) {
        self.send_bulk(
            index,
            documents.into_iter().map(|text| format!("{{\"index\":{{}}}}\n{text}\n")),
        );
    }

    /// As [`Self::bulk`], under ids that need not be fit for a URL.
    pub fn bulk_by_id(&self, index: &str, documents: impl IntoIterator<Item = (String, String)>) {
        let action = |(id, text)| format!("{}\n{text}\n", json!({"index": {"_id": id}}));
        self.send_bulk(index, documents.into_iter().map(action));
    }

    fn send_bulk(&self, index: &str, actions: impl Iterator<Item = String>) {
        let mut actions = actions.peekable();
        while actions.peek().is_some() {
            let mut body = String::new();
            while body.len() < BULK_BYTES
                && let Some(action) = actions.next()
            {
                body += &action;
            }
            let request = self.request(Method::POST, index, "/_bulk");
            let reply = send(request.header("content-type", "application/x-ndjson").body(body));
            assert_eq!(reply["errors"], false, "documents were refused: {reply}");
        }
        self.refresh(index);
    }

    pub fn delete(&self, index: &str) {
        send(self.request(Method::DELETE, index, ""));
    }

    pub fn add_alias(&self, alias: &str, index: &str) {
        let path = format!("/_alias/{}", self.name(alias));
        send(self.request(Method::PUT, index, &path));
    }

    /// Makes the alias, or changes its filter.
    pub fn filter_alias(&self, alias: &str, index: &str, filter: Value) {
        let path = format!("/_alias/{}", self.name(alias));
        send(self.request(Method::PUT, index, &path).json(&json!({"filter": filter})));
    }

    /// Makes `target` from `source`. `how` is `_shrink` or `_split`.
    pub fn resize(&self, source: &str, how: &str, target: &str, shards: usize) {
        self.configure(source, json!({"index.blocks.write": true}));
        self.created.lock().push(target.to_owned());
        let settings = json!({"settings": {
            "index.number_of_shards": shards,
            "index.number_of_replicas": 0,
            "index.blocks.write": null,
        }});
        let path = format!("/{how}/{}", self.name(target));
        send(self.request(Method::POST, source, &path).json(&settings));
        self.wait_for_shards(target);
    }

    /// Takes a snapshot of the index, runs `between`, and restores the snapshot over the index.
    pub fn undo(&self, index: &str, between: impl FnOnce()) {
        let name = self.name("snapshots");
        let repository = format!("{}/_snapshot/{name}", self.url);
        let client = http::client();
        send(client.put(&repository).json(&json!({"type": "fs", "settings": {"location": name}})));
        let contents = json!({"indices": self.name(index), "include_global_state": false});
        send(client.put(format!("{repository}/only?wait_for_completion=true")).json(&contents));
        between();
        self.close(index);
        let restore = format!("{repository}/only/_restore?wait_for_completion=true");
        send(client.post(restore).json(&contents));
        self.wait_for_shards(index);
        send(client.delete(format!("{repository}/only")));
        // Refused while another test's snapshot is under way on some servers, and harmless to leave.
        let _ = client.delete(&repository).send();
    }

    pub fn open(&self, index: &str) {
        send(self.request(Method::POST, index, "/_open"));
        self.wait_for_shards(index);
    }

    fn wait_for_shards(&self, index: &str) {
        let url = format!("{}/_cluster/health/{}", self.url, self.name(index));
        wait_until("its shards", || send(http::client().get(&url))["status"] == "green");
    }

    /// Points an alias at another index in one step.
    pub fn move_alias(&self, alias: &str, from: &str, to: &str) {
        let link = |index| json!({"alias": self.name(alias), "index": self.name(index)});
        let body = json!({"actions": [{"remove": link(from)}, {"add": link(to)}]});
        send(http::client().post(format!("{}/_aliases", self.url)).json(&body));
    }

    /// `condition` is a query string for the cluster's health.
    pub fn wait_for_health(&self, condition: &str) {
        let url = format!("{}/_cluster/health?timeout=1s&{condition}", self.url);
        wait_until(condition, || {
            http::client().get(&url).send().is_ok_and(|reply| reply.status().is_success())
        });
    }

    pub fn refresh(&self, index: &str) {
        send(self.request(Method::POST, index, "/_refresh"));
    }

    fn request(&self, method: Method, index: &str, path: &str) -> RequestBuilder {
        let url = format!("{}/{}{path}", self.url, self.name(index));
        http::client().request(method, url)
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        // By name, because Elasticsearch refuses to delete a pattern.
        for index in self.created.lock().iter() {
            let _ = self.request(Method::DELETE, index, "").send();
        }
    }
}

fn send(request: RequestBuilder) -> Value {
    let response = request.send().expect("no search server: run `make up`");
    let status = response.status();
    let text = response.text().unwrap();
    assert!(status.is_success(), "the search server said {status}: {text}");
    serde_json::from_str(&text).unwrap()
}
