//! Carries a request to the registry, and tells an answer from a failure.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use url::Url;

use crate::config::{self, Problem, Problems};
use crate::http::{self, Credentials, settings};
use crate::telemetry::RegistryMetrics;

const SECTION: &str = "schema_registry";
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const MAX_REPLY_SIZE: usize = 8 << 20;
const LONGEST_MESSAGE: usize = 300;
/// Confluent's `error_code` for a write to a registry or a subject that is read-only.
const OPERATION_NOT_PERMITTED: u32 = 42205;

/// A worker waits out the first two. None of them says anything about a record.
#[derive(Debug)]
pub enum Failure {
    /// It should pass by itself.
    Passing(String),
    /// Someone has to act: the URL, TLS or the credentials.
    Setup(Problem),
    /// No output schema can be had as the job is configured.
    Stop(Problem),
}

pub enum Answer {
    Found(Value),
    NotFound,
    /// The schema that was sent is invalid or incompatible, for this reason.
    Refused(String),
}

pub struct Client {
    client: reqwest::Client,
    /// Without any credentials, and with a final slash.
    urls: Vec<Url>,
    /// The one that answered last.
    current: AtomicUsize,
    credentials: Credentials,
    headers: HeaderMap,
    timeout: Duration,
    /// Set by a reply's `Retry-After`.
    paused_until: Mutex<Option<Instant>>,
    pub(super) metrics: RegistryMetrics,
}

impl Client {
    /// Reads the settings and the files that they name, without connecting.
    pub fn new(
        config: &config::SchemaRegistry,
        metrics: RegistryMetrics,
        problems: &mut Problems,
    ) -> Option<Self> {
        let (access, written) = (config.access(), Vec::from_iter(config.url.split_at_commas()));
        if written.is_empty() {
            problems
                .add(access.key("url"), "is empty; add one, as in `url: http://localhost:8081`");
        }
        let mut urls =
            problems.note(access.key("url"), settings::urls(&written, "http://localhost:8081"))?;
        let credentials = Credentials::new(&access, &mut urls, problems);
        let client = settings::client(&access).map_err(|problem| problems.push(problem)).ok()?;
        let headers = settings::headers(&access, MEDIA_TYPE, problems);
        let (current, timeout) = (AtomicUsize::new(0), config.timeout.0);
        problems.is_sound(SECTION).then_some(Self {
            client,
            urls,
            current,
            credentials,
            headers,
            timeout,
            paused_until: Mutex::default(),
            metrics,
        })
    }

    pub fn url(&self) -> &Url {
        &self.urls[self.current.load(Ordering::Relaxed)]
    }

    /// For an answer that turns out to be of no use, so that the alert on failures covers it.
    pub fn note_failure(&self) {
        self.metrics.failed.inc();
    }

    /// A GET, or with a body a POST. Tries each URL at most once.
    pub async fn ask(&self, path: &str, body: Option<&Value>) -> Result<Answer, Failure> {
        let paused_until = *self.paused_until.lock();
        if let Some(end) = paused_until.filter(|end| *end > Instant::now()) {
            sleep_until(end).await;
        }
        let first = self.current.load(Ordering::Relaxed);
        let mut answer = self.ask_at(&self.urls[first], path, body).await;
        for next in (first + 1..self.urls.len()).chain(0..first) {
            if answer.is_ok() {
                break;
            }
            self.current.store(next, Ordering::Relaxed);
            answer = self.ask_at(&self.urls[next], path, body).await;
        }
        if answer.is_ok() { &self.metrics.answered } else { &self.metrics.failed }.inc();
        answer
    }

    async fn ask_at(&self, url: &Url, path: &str, body: Option<&Value>) -> Result<Answer, Failure> {
        let (status, reply) = self.send_with_credentials(url, path, body).await?;
        let setup =
            |message: String| Err(Failure::Setup(Problem::new("schema_registry.url", message)));
        match (status.as_u16(), reply) {
            (200, Some(reply)) => Ok(Answer::Found(reply)),
            (200, None) => Err(Failure::garbled()),
            (401, _) => Err(Failure::Setup(self.credentials.refused())),
            (403, _) => Err(Failure::Setup(Problem::new(
                SECTION,
                format!(
                    "{url} forbids `{path}` (403); let this user read the input's subjects, and read and write the output's"
                ),
            ))),
            // Registries differ in their error codes, and all have this address.
            (404, reply) => match self.send_with_credentials(url, "schemas/types", None).await? {
                (StatusCode::OK, Some(Value::Array(_))) | (StatusCode::FORBIDDEN, _) => {
                    if reply.is_some_and(|reply| reply["error_code"].is_number()) {
                        return Ok(Answer::NotFound);
                    }
                    Err(Failure::Passing(format!(
                        "{url} answered {status} for `{path}` without a registry's error code; does a gateway stand before it?"
                    )))
                }
                (status, _)
                    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS =>
                {
                    Err(Failure::Passing(format!("{url} answered {status}")))
                }
                _ => setup(format!(
                    "{url} is not a Schema Registry's API; check its path, which for Apicurio is /apis/ccompat/v6 or later"
                )),
            },
            (409 | 422, Some(ref reply))
                if body.is_some() && reply["error_code"] != OPERATION_NOT_PERMITTED =>
            {
                Ok(Answer::Refused(message_in(reply)))
            }
            (400 | 409 | 422, reply) => Err(Failure::Setup(Problem::new(
                SECTION,
                format!(
                    "{url} refuses the request for `{path}` ({status}): {}",
                    message_in(&reply.unwrap_or_default())
                ),
            ))),
            (300..400, _) => setup(format!(
                "{url} redirects ({status}), which inlay does not follow; put the final address here"
            )),
            _ => Err(Failure::Passing(format!("{url} answered {status}"))),
        }
    }

    async fn send_with_credentials(
        &self,
        url: &Url,
        path: &str,
        body: Option<&Value>,
    ) -> Result<(StatusCode, Option<Value>), Failure> {
        let sent = self.credentials.header();
        let reply = self.exchange(url, path, body, sent.clone()).await?;
        if matches!(reply.0, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let fresh = self.credentials.reread();
            if fresh.is_some() && fresh != sent {
                return self.exchange(url, path, body, fresh).await;
            }
        }
        Ok(reply)
    }

    async fn exchange(
        &self,
        url: &Url,
        path: &str,
        body: Option<&Value>,
        authorization: Option<HeaderValue>,
    ) -> Result<(StatusCode, Option<Value>), Failure> {
        let mut headers = self.headers.clone();
        if let Some(authorization) = authorization {
            headers.insert(AUTHORIZATION, authorization);
        }
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = self
            .client
            .request(method, format!("{url}{path}"))
            .headers(headers)
            .timeout(self.timeout);
        if let Some(body) = body {
            request = request.body(body.to_string());
        }
        let mut response = request.send().await.map_err(|error| unreachable(url, &error))?;
        if let Some(pause) = http::retry_after(&response) {
            *self.paused_until.lock() = Some(Instant::now() + pause);
        }
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(url, &error))? {
            reply.extend(chunk);
            if reply.len() > MAX_REPLY_SIZE {
                return Err(Failure::Passing(format!(
                    "a reply from {url} is over {MAX_REPLY_SIZE} bytes"
                )));
            }
        }
        Ok((response.status(), serde_json::from_slice(&reply).ok()))
    }
}

fn message_in(reply: &Value) -> String {
    let message = reply["message"].as_str().unwrap_or("it gives no reason");
    message.replace(char::is_control, " ").chars().take(LONGEST_MESSAGE).collect()
}

fn unreachable(url: &Url, error: &reqwest::Error) -> Failure {
    let cause = http::root_cause(error);
    settings::tls_problem(SECTION, url.as_str(), &cause).map_or_else(
        || {
            Failure::Passing(format!(
                "cannot reach {url}: {cause}; is schema_registry.url right, and the server up?"
            ))
        },
        Failure::Setup,
    )
}

impl Failure {
    pub fn garbled() -> Self {
        Self::Passing(
            "the reply is not what a Schema Registry sends; is schema_registry.url right?".into(),
        )
    }

    pub fn data_rules(subject: &str) -> Self {
        let message = format!(
            "the output's subject `{subject}` has data rules, such as encryption, which inlay does not apply, so readers would take clear text for protected; write to a subject without rules"
        );
        Self::stop(SECTION, message)
    }

    pub fn stop(key: &str, message: impl std::fmt::Display) -> Self {
        Self::Stop(Problem::new(key, message))
    }
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Passing(reason) => anyhow::anyhow!(reason),
            Failure::Setup(problem) | Failure::Stop(problem) => Problems::from(problem).into(),
        }
    }
}
