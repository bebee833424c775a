//! The real cluster: picks a node that is up, adds current credentials, and bounds the reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Client, Response, StatusCode};
use url::Url;

use super::{MAX_REPLY_SIZE, Reply, Request, Transport, nodes};
use crate::budget::Budget;
use crate::config::{self, Problems};
use crate::http::{self, Credentials, settings};
use crate::search::failure::Failure;

/// How long a node that failed is passed over, if there are others.
const SIDELINE: Duration = Duration::from_secs(10);

pub struct Cluster {
    client: Client,
    nodes: Vec<Node>,
    next_node: AtomicUsize,
    credentials: Credentials,
    headers: HeaderMap,
    timeout: Duration,
    budget: Arc<Budget>,
    /// For a request that cannot be made smaller.
    max_large_reply: usize,
    /// Held while such a reply is read, so that there is one at a time.
    large_reply: tokio::sync::Mutex<()>,
}

struct Node {
    /// Without any credentials, and with a final slash.
    url: Url,
    sidelined_until: Mutex<Option<Instant>>,
    retry_after: Mutex<Option<Instant>>,
}

impl Transport for Cluster {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply, Failure>> {
        self.send_to_any_node(request).boxed()
    }
}

impl Cluster {
    /// Reads the settings and the files that they name, without connecting.
    pub fn new(
        config: &config::Elasticsearch,
        needs_url: bool,
        limits: config::Limits,
        budget: &Arc<Budget>,
        problems: &mut Problems,
    ) -> Option<Self> {
        let mut urls = nodes::urls(config, needs_url, problems);
        let access = config.access();
        let credentials = Credentials::new(&access, &mut urls, problems);
        let client = settings::client(&access).map_err(|problem| problems.push(problem)).ok();
        let headers = settings::headers(&access, "application/json", problems);
        let node =
            |url| Node { url, sidelined_until: Mutex::default(), retry_after: Mutex::default() };
        problems.is_sound("elasticsearch").then_some(Self {
            client: client?,
            nodes: urls.into_iter().map(node).collect(),
            next_node: AtomicUsize::new(0),
            credentials,
            headers,
            timeout: config.timeout.0,
            budget: budget.clone(),
            max_large_reply: limits.memory_per_record() / 3,
            large_reply: tokio::sync::Mutex::default(),
        })
    }

    /// Tries each node at most once.
    async fn send_to_any_node(&self, request: &Request) -> Result<Reply, Failure> {
        let mut last = Err(Failure::setup("elasticsearch.url", "names no node"));
        for node in self.nodes_in_turn() {
            last = self.send_with_credentials(node, request).await;
            match &last {
                Ok(reply) if reply.status.is_server_error() => {
                    self.sideline(node, &reply.unexpected());
                }
                Ok(_) | Err(Failure::ReplyTooLarge(_)) => {
                    self.note_answer(node);
                    break;
                }
                Err(failure) => self.sideline(node, &failure.to_string()),
            }
        }
        match last {
            Ok(reply) if reply.status == StatusCode::UNAUTHORIZED => {
                Err(self.credentials.refused().into())
            }
            other => other,
        }
    }

    /// Round robin, with the sidelined nodes last.
    fn nodes_in_turn(&self) -> Vec<&Node> {
        let first = self.next_node.fetch_add(1, Ordering::Relaxed) % self.nodes.len().max(1);
        let mut nodes: Vec<_> = self.nodes.iter().collect();
        nodes.rotate_left(first);
        let now = Instant::now();
        nodes.sort_by_cached_key(|node| node.sidelined_until.lock().filter(|until| *until > now));
        // One request finds out whether a node is back, while the others keep away.
        if let Some(node) = nodes.first()
            && let Some(until) = node.sidelined_until.lock().as_mut()
        {
            *until = now + self.timeout;
        }
        nodes
    }

    fn sideline(&self, node: &Node, reason: &str) {
        let was_up = node.sidelined_until.lock().replace(Instant::now() + SIDELINE).is_none();
        if was_up && self.nodes.len() > 1 {
            tracing::warn!(node = node.url.as_str(), reason, "search node sidelined");
        }
    }

    fn note_answer(&self, node: &Node) {
        if node.sidelined_until.lock().take().is_some() && self.nodes.len() > 1 {
            tracing::info!(node = node.url.as_str(), "search node is back");
        }
    }

    async fn send_with_credentials(
        &self,
        node: &Node,
        request: &Request,
    ) -> Result<Reply, Failure> {
        if node.retry_after.lock().is_some_and(|after| Instant::now() < after) {
            return Err(Failure::Passing(format!(
                "{} has asked for a pause (Retry-After)",
                node.url
            )));
        }
        let sent = self.credentials.header();
        let reply = self.exchange(node, request, sent.clone()).await?;
        if matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let fresh = self.credentials.reread();
            if fresh.is_some() && fresh != sent {
                return self.exchange(node, request, fresh).await;
            }
        }
        Ok(reply)
    }

    async fn exchange(
        &self,
        node: &Node,
        request: &Request,
        authorization: Option<HeaderValue>,
    ) -> Result<Reply, Failure> {
        let mut headers = self.headers.clone();
        if let Some(authorization) = authorization {
            headers.insert(AUTHORIZATION, authorization);
        }
        let url = format!("{}{}", node.url, request.path);
        let mut builder = self.client.request(request.method.clone(), url);
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        }
        let sent = builder.headers(headers).timeout(self.timeout).send().await;
        let response = sent.map_err(|error| self.unreachable(node, &error))?;
        if response.status().is_redirection() {
            return Err(redirected(node, &response));
        }
        if let Some(pause) = http::retry_after(&response) {
            *node.retry_after.lock() = Some(Instant::now() + pause);
        }
        self.read_body(node, request, response).await
    }

    async fn read_body(
        &self,
        node: &Node,
        request: &Request,
        mut response: Response,
    ) -> Result<Reply, Failure> {
        let limit = if request.is_divisible { MAX_REPLY_SIZE } else { self.max_large_reply };
        let announced = response.content_length().unwrap_or(0) as usize;
        if announced > limit {
            return Err(Failure::ReplyTooLarge(limit));
        }
        let (mut body, mut charge) = (Vec::with_capacity(announced), self.budget.charge(0));
        let mut large_reply = None;
        while let Some(chunk) =
            response.chunk().await.map_err(|error| self.unreachable(node, &error))?
        {
            let size = body.len() + chunk.len();
            if size > limit {
                return Err(Failure::ReplyTooLarge(limit));
            }
            if size > MAX_REPLY_SIZE && large_reply.is_none() {
                large_reply = Some(self.large_reply.lock().await);
            }
            body.extend_from_slice(&chunk);
            charge.set(size);
        }
        Ok(Reply::new(response.status(), body, charge))
    }

    fn unreachable(&self, node: &Node, error: &reqwest::Error) -> Failure {
        let url = node.url.as_str();
        if error.is_timeout() {
            let timeout = humantime::format_duration(self.timeout);
            let reason = format!("{url} did not answer within elasticsearch.timeout ({timeout})");
            return Failure::TimedOut(reason);
        }
        let cause = http::root_cause(error);
        settings::tls_problem("elasticsearch", url, &cause).map(Failure::from).unwrap_or_else(
            || {
                Failure::Passing(format!(
                    "cannot reach {url}: {cause}; is elasticsearch.url right, and the server up?"
                ))
            },
        )
    }
}

fn redirected(node: &Node, response: &Response) -> Failure {
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    // Only the origin, since the rest may hold a token.
    let target = match location.and_then(|location| node.url.join(location).ok()) {
        Some(url) => url.origin().ascii_serialization(),
        None => "another address".to_owned(),
    };
    let (url, status) = (&node.url, response.status());
    Failure::setup(
        "elasticsearch.url",
        format!(
            "{url} redirects to {target} ({status}), which inlay does not follow; put the final address here"
        ),
    )
}
