//! Carries a request to the registry, and tells an answer from a failure.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::Url;

use crate::config::{self, Problem, Problems};
use crate::http::{self, Credentials, settings};
use crate::telemetry::RegistryMetrics;

const SECTION: &str = "schema_registry";
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const MAX_REPLY_SIZE: usize = 8 << 20;
const LONGEST_MESSAGE: usize = 1000;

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
    /// With the registry's reason.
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
        let mut headers = settings::headers(&access, problems);
        headers.extend(
            [ACCEPT, CONTENT_TYPE].map(|name| (name, HeaderValue::from_static(MEDIA_TYPE))),
        );
        let (current, timeout) = (AtomicUsize::new(0), config.timeout.0);
        problems.is_sound(SECTION).then_some(Self {
            client,
            urls,
            current,
            credentials,
            headers,
            timeout,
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
            (404, _) => match self.send_with_credentials(url, "schemas/types", None).await? {
                (StatusCode::OK, Some(Value::Array(_))) | (StatusCode::FORBIDDEN, _) => {
                    Ok(Answer::NotFound)
                }
                (status, _) if status.is_server_error() => {
                    Err(Failure::Passing(format!("{url} answered {status}")))
                }
                _ => setup(format!(
                    "{url} is not a Schema Registry's API; check its path, which for Apicurio is /apis/ccompat/v6 or later"
                )),
            },
            (400 | 409 | 422, Some(ref reply)) if let Some(message) = reply["message"].as_str() => {
                Ok(Answer::Refused(
                    message.replace(char::is_control, " ").chars().take(LONGEST_MESSAGE).collect(),
                ))
            }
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
        headers.extend(authorization.map(|value| (AUTHORIZATION, value)));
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
