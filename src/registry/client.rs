//! Carries a request to the registry, and tells an answer from a failure.

use reqwest::StatusCode;
use serde_json::Value;
use url::Url;

use super::apicurio;
use crate::codec::IdKind;
use crate::config::{self, Problems, RegistryFraming};
use crate::failure::Failure;
use crate::http::{self, Balancing, HttpClient, Request, ServerNode};
use crate::telemetry::RegistryMetrics;

const LONGEST_MESSAGE: usize = 300;
/// Confluent's `error_code` for a write to a registry or a subject that is read-only.
const OPERATION_NOT_PERMITTED: u32 = 42205;

pub enum RegistryReply {
    Found(Value),
    NotFound,
    /// The schema that was posted is invalid or incompatible, for this reason.
    Refused(String),
}

impl RegistryReply {
    pub fn found(self) -> Option<Value> {
        if let Self::Found(reply) = self { Some(reply) } else { None }
    }
}

/// What a registry that is well answers a request with.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Json,
    Text,
    /// Or with any page that says that it has no such address.
    JsonIfServed,
}

pub struct RegistryClient {
    http: HttpClient,
    /// What an id of 8 bytes stands for. `None` unless Apicurio's own framings are read.
    pub(super) long_ids: Option<IdKind>,
    pub(super) metrics: RegistryMetrics,
}

impl RegistryClient {
    /// Reads the settings and the files that they name, without connecting.
    pub fn new(
        config: &config::SchemaRegistry,
        metrics: RegistryMetrics,
        problems: &mut Problems,
    ) -> Option<Self> {
        let written = Vec::from_iter(config.url.split_at_commas());
        if written.is_empty() {
            problems.add(
                "schema_registry.url",
                "is empty; add one, as in `url: http://localhost:8081`",
            );
        }
        let urls = http::parse_urls(&written, "http://localhost:8081");
        let urls = problems.note("schema_registry.url", urls)?;
        let long_ids = match config.framing {
            RegistryFraming::Confluent => None,
            RegistryFraming::Apicurio => Some(IdKind::Global),
            RegistryFraming::ApicurioContentId => Some(IdKind::Content),
        };
        if long_ids.is_some() && !urls.iter().all(apicurio::is_confluent_api) {
            problems.add(
                "schema_registry.url",
                "has to end in /apis/ccompat/v6 or later with this `framing` too; inlay finds Apicurio's own API from there",
            );
        }
        let http = HttpClient::configured(&config.access(), urls, Balancing::Sticky, problems)?;
        Some(Self { http, long_ids, metrics })
    }

    pub fn url(&self) -> &Url {
        &self.http.current_node().url
    }

    /// For an answer that turns out to be of no use, so that the alert on failures covers it.
    pub fn note_failure(&self) {
        self.metrics.failed.inc();
    }

    /// `None` if the registry has no such thing.
    pub async fn get(&self, path: &str) -> Result<Option<Value>, Failure> {
        Ok(self.ask(Request::get(path), Expected::Json).await?.found())
    }

    /// As [`Self::get`], for a schema that comes as it is.
    pub async fn get_text(&self, path: &str) -> Result<Option<String>, Failure> {
        let found = self.ask(Request::get(path), Expected::Text).await?.found();
        Ok(found.as_ref().and_then(Value::as_str).map(str::to_owned))
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<RegistryReply, Failure> {
        self.ask(Request::post(path, body.to_string()), Expected::Json).await
    }

    /// For an address that not every registry has. One that lacks it gives `NotFound`.
    pub async fn post_if_served(&self, path: &str, body: &Value) -> Result<RegistryReply, Failure> {
        self.ask(Request::post(path, body.to_string()), Expected::JsonIfServed).await
    }

    async fn ask(&self, request: Request, expected: Expected) -> Result<RegistryReply, Failure> {
        self.http.wait_out_pause().await;
        let fault_of_node =
            |answer: &Result<_, Failure>| answer.as_ref().err().map(Failure::to_string);
        let answer = self
            .http
            .fail_over(|node| self.ask_node(node, &request, expected), fault_of_node)
            .await;
        if answer.is_ok() { &self.metrics.answered } else { &self.metrics.failed }.inc();
        answer
    }

    async fn ask_node(
        &self,
        node: &ServerNode,
        request: &Request,
        expected: Expected,
    ) -> Result<RegistryReply, Failure> {
        let url = &node.url;
        let path = &request.path;
        let reply = self.http.send(node, request).await?;
        let status = reply.status;
        let needs_fix = |message: String| Err(Failure::needs_fix("schema_registry", message));
        match (status.as_u16(), serde_json::from_slice::<Value>(&reply.body).ok()) {
            (200, _) if expected == Expected::Text => schema_text(&reply.body),
            (404 | 405 | 501, _) if expected == Expected::JsonIfServed => {
                Ok(RegistryReply::NotFound)
            }
            (200, body) => body.map(RegistryReply::Found).ok_or_else(garbled_reply),
            (403, _) => needs_fix(format!(
                "{url} forbids `{path}` (403); let this user read the input's subjects, and read and write the output's"
            )),
            (404, body) => {
                self.require_registry_api(node).await?;
                if body.is_some_and(|body| body["error_code"].is_number()) {
                    return Ok(RegistryReply::NotFound);
                }
                Err(Failure::Transient(format!(
                    "{url} answered {status} for `{path}` without a registry's error code; is there a gateway in front of it?"
                )))
            }
            (409 | 422, Some(ref body))
                if request.body.is_some() && body["error_code"] != OPERATION_NOT_PERMITTED =>
            {
                Ok(RegistryReply::Refused(message_in(body)))
            }
            (400 | 409 | 422, body) => needs_fix(format!(
                "{url} refuses the request for `{path}` ({status}): {}",
                message_in(&body.unwrap_or_default())
            )),
            _ => Err(Failure::Transient(format!("{url} answered {status}"))),
        }
    }

    /// Registries differ in their error codes, and all have this address.
    async fn require_registry_api(&self, node: &ServerNode) -> Result<(), Failure> {
        let url = &node.url;
        let reply = self.http.send(node, &Request::get("schemas/types")).await?;
        match reply.status {
            StatusCode::OK if serde_json::from_slice::<Vec<Value>>(&reply.body).is_ok() => Ok(()),
            StatusCode::FORBIDDEN => Ok(()),
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(Failure::Transient(format!("{url} answered {status}")))
            }
            _ => {
                let message = format!(
                    "{url} is not a Schema Registry's API; check its path, which for Apicurio is /apis/ccompat/v6 or later"
                );
                Err(Failure::needs_fix("schema_registry.url", message))
            }
        }
    }
}

/// A gateway's page must not be remembered as a schema that cannot be used.
fn schema_text(body: &[u8]) -> Result<RegistryReply, Failure> {
    let text = String::from_utf8_lossy(body);
    let start = text.trim_start().to_ascii_lowercase();
    if start.is_empty() || start.starts_with("<html") || start.starts_with("<!doctype html") {
        return Err(garbled_reply());
    }
    Ok(RegistryReply::Found(text.into()))
}

fn message_in(reply: &Value) -> String {
    let message = reply["message"].as_str().unwrap_or("it gives no reason");
    message.replace(char::is_control, " ").chars().take(LONGEST_MESSAGE).collect()
}

pub fn garbled_reply() -> Failure {
    Failure::Transient(
        "the reply is not what a Schema Registry sends; is schema_registry.url right?".into(),
    )
}
