//! Sends one HTTP request to the cluster: to a node that is up, with current credentials.

mod connect;
mod credentials;

use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use elasticsearch::http::headers::{AUTHORIZATION, HeaderMap};
use elasticsearch::http::transport::Transport;
use elasticsearch::http::{Method, StatusCode};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::failure::{Failure, ServerError};
use crate::config::{self, Problems};
use credentials::Credentials;

/// How long a node that failed is passed over, if there are others.
const SIDELINE: Duration = Duration::from_secs(10);

pub struct Cluster {
    nodes: Vec<Node>,
    next_node: AtomicUsize,
    credentials: Credentials,
    headers: HeaderMap,
    timeout: Duration,
}

struct Node {
    /// The URL without any credentials.
    name: String,
    transport: Transport,
    sidelined_until: Mutex<Option<Instant>>,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        // serde's own message could quote a document.
        serde_json::from_slice(&self.body).map_err(|error| {
            Failure::malformed(format!("{:?} error at byte {}", error.classify(), error.column()))
        })
    }

    /// The server's own error. A proxy's error page gives `None`.
    pub fn error(&self) -> Option<ServerError> {
        serde_json::from_slice::<Value>(&self.body).ok()?.get("error").map(ServerError::read)
    }

    pub fn unexpected(&self) -> String {
        let kind = self.error().map(|error| format!(" ({})", error.kind));
        format!("the server answered {}{}", self.status, kind.unwrap_or_default())
    }
}

impl Cluster {
    /// Reads the settings and the files that they name, without connecting.
    /// The result is fit to use only if no error was added to `problems`.
    pub fn new(config: &config::Elasticsearch, problems: &mut Problems) -> Self {
        let mut urls = connect::urls(config, problems);
        let credentials = Credentials::new(config, &mut urls, problems);
        let node = |url: url::Url| {
            let name = url.to_string();
            let transport = connect::transport(config, url)
                .map_err(|problem| problems.add(problem.key, problem.message))
                .ok()?;
            Some(Node { name, transport, sidelined_until: Mutex::default() })
        };
        Self {
            nodes: urls.into_iter().filter_map(node).collect(),
            next_node: AtomicUsize::new(0),
            credentials,
            headers: connect::headers(config, problems),
            timeout: config.timeout.0,
        }
    }

    /// Tries each node at most once. A reply that blames the node or the credentials is a failure.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Bytes>,
    ) -> Result<Reply, Failure> {
        let mut failure = Failure::setup("elasticsearch.url", "names no node");
        for node in self.nodes_in_turn() {
            match self.send_with_credentials(node, method, path, &body).await {
                Ok(reply) => {
                    self.note_answer(node);
                    return if reply.status == StatusCode::UNAUTHORIZED {
                        Err(self.credentials.refused())
                    } else {
                        Ok(reply)
                    };
                }
                Err(latest) => {
                    self.sideline(node, &latest);
                    failure = latest;
                }
            }
        }
        Err(failure)
    }

    /// Round robin, with the sidelined nodes last.
    fn nodes_in_turn(&self) -> Vec<&Node> {
        let first = self.next_node.fetch_add(1, Ordering::Relaxed) % self.nodes.len().max(1);
        let mut nodes: Vec<_> = self.nodes.iter().collect();
        nodes.rotate_left(first);
        let now = Instant::now();
        nodes.sort_by_cached_key(|node| node.sidelined_until.lock().filter(|until| *until > now));
        // One request finds out whether a node is back, while the others keep away.
        if let Some(until) = nodes
            .first()
            .and_then(|node| {
                parking_lot::MutexGuard::try_map(node.sidelined_until.lock(), Option::as_mut).ok()
            })
            .as_deref_mut()
        {
            *until = now + self.timeout;
        }
        nodes
    }

    fn sideline(&self, node: &Node, failure: &Failure) {
        let was_up = node.sidelined_until.lock().replace(Instant::now() + SIDELINE).is_none();
        if was_up && self.nodes.len() > 1 {
            tracing::warn!(node = node.name, reason = failure.to_string(), "search node sidelined");
        }
    }

    fn note_answer(&self, node: &Node) {
        if node.sidelined_until.lock().take().is_some() && self.nodes.len() > 1 {
            tracing::info!(node = node.name, "search node is back");
        }
    }

    async fn send_with_credentials(
        &self,
        node: &Node,
        method: Method,
        path: &str,
        body: &Option<Bytes>,
    ) -> Result<Reply, Failure> {
        let mut headers = self.headers.clone();
        let sent = self.credentials.header();
        headers.extend(sent.clone().map(|value| (AUTHORIZATION, value)));
        let reply = self.exchange(node, method, path, headers.clone(), body).await?;
        if matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
            && let Some(fresh) =
                self.credentials.reread().filter(|fresh| Some(fresh) != sent.as_ref())
        {
            headers.insert(AUTHORIZATION, fresh);
            return self.exchange(node, method, path, headers, body).await;
        }
        Ok(reply)
    }

    async fn exchange(
        &self,
        node: &Node,
        method: Method,
        path: &str,
        headers: HeaderMap,
        body: &Option<Bytes>,
    ) -> Result<Reply, Failure> {
        let exchange = async {
            let response = node
                .transport
                .send(method, path, headers, None::<&()>, body.clone(), Some(self.timeout))
                .await?;
            Ok(Reply { status: response.status_code(), body: response.bytes().await? })
        };
        match exchange.await {
            Ok(reply) if reply.status.is_server_error() => {
                Err(Failure::Passing(format!("{}: {}", node.name, reply.unexpected())))
            }
            Ok(reply) => Ok(reply),
            Err(error) => Err(self.unreachable(node, &error)),
        }
    }

    fn unreachable(&self, node: &Node, error: &elasticsearch::Error) -> Failure {
        let name = &node.name;
        if error.is_timeout() {
            let timeout = humantime::format_duration(self.timeout);
            return Failure::Passing(format!(
                "{name} did not answer within elasticsearch.timeout ({timeout})"
            ));
        }
        let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        connect::tls_problem(name, &cause).unwrap_or_else(|| {
            Failure::Passing(format!(
                "cannot reach {name}: {cause}; is elasticsearch.url right, and the server up?"
            ))
        })
    }
}
