//! Sends a request to a node that is up, with the current credentials, and bounds its reply.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, DATE, HeaderMap, HeaderName, HeaderValue,
    RETRY_AFTER,
};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Identity, Method, Response, StatusCode};
use secrecy::ExposeSecret;
use url::Url;

use super::aws::{RequestSigner, is_refused_as_unsigned};
use super::credentials::{Credentials, sensitive_header};
use super::error::{SendError, SendErrorKind, root_cause};
use super::nodes::{Balancing, Nodes, ServerNode};
use super::{redirect, tls};
use crate::budget::{Budget, Charge};
use crate::config::{Access, Problem, Problems};
use crate::failure::Failure;

/// A reply is abandoned at this size, unless [`HttpClient::with_budget`] allows a larger one.
pub const MAX_REPLY_SIZE: usize = 8 << 20;
/// A longer `Retry-After` is more likely a mistake than a plan.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

pub struct Request {
    pub method: Method,
    /// What follows the node's URL, with any query string. A leading slash is not doubled.
    pub path: String,
    pub body: Option<Bytes>,
    /// Whether it can be made smaller if its reply is over [`MAX_REPLY_SIZE`].
    pub is_divisible: bool,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        Self { method: Method::GET, path: path.into(), body: None, is_divisible: false }
    }

    pub fn post(path: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self {
            method: Method::POST,
            path: path.into(),
            body: Some(body.into()),
            is_divisible: true,
        }
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    /// The time by the server's clock.
    pub(super) date: Option<SystemTime>,
    charge: Option<Charge>,
}

impl Reply {
    pub fn new(status: StatusCode, body: Vec<u8>) -> Self {
        Self { status, body, date: None, charge: None }
    }
}

enum Authentication {
    /// Any credentials are among the fixed headers, and the caller deals with a refusal.
    Fixed,
    Header(Credentials),
    Aws(RequestSigner),
}

pub struct HttpClient {
    connections: reqwest::Client,
    /// The section of the configuration that messages point to.
    section: &'static str,
    nodes: Nodes,
    authentication: Authentication,
    headers: HeaderMap,
    timeout: Duration,
    obeys_retry_after: bool,
    budget: Option<Arc<Budget>>,
    /// For a request that cannot be made smaller.
    max_large_reply: usize,
    /// Held while a reply over [`MAX_REPLY_SIZE`] is read, so that there is one at a time.
    large_reply: tokio::sync::Mutex<()>,
}

impl HttpClient {
    /// Reads a section's settings and the files that they name, without connecting.
    pub fn configured(
        access: &Access<'_>,
        mut urls: Vec<Url>,
        balancing: Balancing,
        problems: &mut Problems,
    ) -> Option<Self> {
        let authentication = Authentication::Header(Credentials::new(access, &mut urls, problems));
        let connections = configured_connections(access).map_err(|problem| problems.push(problem));
        let headers = configured_headers(access, problems);
        let nodes = Nodes::new(urls, balancing);
        let client = Self::new(connections.ok()?, access.section, nodes, headers, access.timeout);
        problems.is_sound(access.section).then_some(Self {
            authentication,
            obeys_retry_after: true,
            ..client
        })
    }

    /// For one address, with any credentials among `headers`. Its URL may hold a secret, so print
    /// only the kind of its errors. It ignores `Retry-After`, which could outlast a token.
    pub fn for_url(
        url: Url,
        authorities: Vec<Certificate>,
        headers: HeaderMap,
        timeout: Duration,
    ) -> Result<Self, String> {
        let nodes = Nodes::new(vec![url], Balancing::Sticky);
        Ok(Self::new(connections(authorities, None)?, "", nodes, headers, timeout))
    }

    fn new(
        connections: reqwest::Client,
        section: &'static str,
        nodes: Nodes,
        headers: HeaderMap,
        timeout: Duration,
    ) -> Self {
        Self {
            connections,
            section,
            nodes,
            authentication: Authentication::Fixed,
            headers,
            timeout,
            obeys_retry_after: false,
            budget: None,
            max_large_reply: MAX_REPLY_SIZE,
            large_reply: tokio::sync::Mutex::default(),
        }
    }

    /// Charges replies to `budget`, and sets the limit for those to indivisible requests.
    pub fn with_budget(self, budget: Arc<Budget>, max_large_reply: usize) -> Self {
        Self { budget: Some(budget), max_large_reply, ..self }
    }

    /// Signs each request for AWS. Fails if other credentials were given.
    pub fn with_signer(self, signer: RequestSigner) -> Result<Self, String> {
        if let Authentication::Header(credentials) = &self.authentication
            && let Some(key) = credentials.key()
        {
            return Err(format!("gives credentials, and so does {key}; keep one of them"));
        }
        Ok(Self { authentication: Authentication::Aws(signer), ..self })
    }

    /// Under [`Balancing::Sticky`], the node that answered last.
    pub fn current_node(&self) -> &ServerNode {
        self.nodes.current()
    }

    /// Returns once some node's `Retry-After` has passed.
    pub async fn wait_out_pause(&self) {
        if let Some(end) = self.nodes.all_paused_until() {
            tokio::time::sleep_until(end.into()).await;
        }
    }

    /// Asks each node at most once, until `fault_of_node` finds nothing wrong with the result.
    pub async fn fail_over<'c, T, E: From<SendError>, F: Future<Output = Result<T, E>>>(
        &'c self,
        ask: impl Fn(&'c ServerNode) -> F,
        fault_of_node: impl Fn(&Result<T, E>) -> Option<String>,
    ) -> Result<T, E> {
        let mut last = None;
        for node in self.nodes.in_turn(self.timeout) {
            let result = ask(node).await;
            let Some(reason) = fault_of_node(&result) else {
                self.nodes.note_answer(node);
                return result;
            };
            self.nodes.note_failure(node, &reason);
            last = Some(result);
        }
        last.unwrap_or_else(|| Err(self.error("", SendErrorKind::NoNode).into()))
    }

    /// Sends it a second time if the credentials are refused and their source has newer ones.
    pub async fn send(&self, node: &ServerNode, request: &Request) -> Result<Reply, SendError> {
        let is_paused = node.paused_until.lock().is_some_and(|end| Instant::now() < end);
        let reply = match &self.authentication {
            _ if is_paused => Err(SendErrorKind::Paused),
            Authentication::Fixed => self.attempt(node, request, |_| Ok(())).await,
            Authentication::Header(credentials) => {
                self.send_with_header(node, request, credentials).await
            }
            Authentication::Aws(signer) => self.send_signed(node, request, signer).await,
        };
        reply.map_err(|kind| self.error(node.url.as_str(), kind))
    }

    async fn send_with_header(
        &self,
        node: &ServerNode,
        request: &Request,
        credentials: &Credentials,
    ) -> Result<Reply, SendErrorKind> {
        let attempt = |header: Option<HeaderValue>| {
            self.attempt(node, request, move |outgoing| {
                if let Some(header) = &header {
                    outgoing.headers_mut().insert(AUTHORIZATION, header.clone());
                }
                Ok(())
            })
        };
        let sent = credentials.header();
        let mut reply = attempt(sent.clone()).await?;
        if matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
            && let Some(fresh) = credentials.reread().filter(|fresh| Some(fresh) != sent.as_ref())
        {
            reply = attempt(Some(fresh)).await?;
        }
        if reply.status == StatusCode::UNAUTHORIZED {
            return Err(SendErrorKind::Unauthorized(credentials.refused().into()));
        }
        if is_refused_as_unsigned(&reply) {
            return Err(SendErrorKind::Unauthorized(credentials.unsigned().into()));
        }
        Ok(reply)
    }

    async fn send_signed(
        &self,
        node: &ServerNode,
        request: &Request,
        signer: &RequestSigner,
    ) -> Result<Reply, SendErrorKind> {
        let sent = signer.keyring.current().await.map_err(SendErrorKind::Unauthorized)?;
        let mut reply =
            self.attempt(node, request, |outgoing| signer.sign(outgoing, &sent)).await?;
        if signer.refusal_in(&reply).is_some() {
            let fresh = signer.keyring.reload().await.map_err(SendErrorKind::Unauthorized)?;
            if fresh != sent {
                reply =
                    self.attempt(node, request, |outgoing| signer.sign(outgoing, &fresh)).await?;
            }
        }
        match signer.refusal_in(&reply) {
            Some(problem) => Err(SendErrorKind::Unauthorized(problem.into())),
            None => Ok(reply),
        }
    }

    /// Every request leaves from here. `authorize` sees it with its final host, path and body.
    async fn attempt(
        &self,
        node: &ServerNode,
        request: &Request,
        authorize: impl Fn(&mut reqwest::Request) -> Result<(), Failure>,
    ) -> Result<Reply, SendErrorKind> {
        let broken = |error| SendErrorKind::of(&error, self.timeout);
        let mut url =
            format!("{}{}", node.url, request.path.strip_prefix('/').unwrap_or(&request.path));
        let mut redirects = 0;
        let response = loop {
            let builder = self.connections.request(request.method.clone(), url);
            // These replace the `Authorization` that reqwest makes of a user in the URL.
            let builder = builder.headers(self.headers.clone()).timeout(self.timeout);
            let mut outgoing = builder.build().map_err(broken)?;
            *outgoing.body_mut() = request.body.clone().map(Into::into);
            authorize(&mut outgoing).map_err(SendErrorKind::Unauthorized)?;
            let response = self.connections.execute(outgoing).await.map_err(broken)?;
            if !response.status().is_redirection() {
                break response;
            }
            url = redirect::target(&response, redirects)?.into();
            redirects += 1;
        };
        if let Some(pause) = retry_after(&response).filter(|_| self.obeys_retry_after) {
            *node.paused_until.lock() = Some(Instant::now() + pause);
        }
        let limit = if request.is_divisible { MAX_REPLY_SIZE } else { self.max_large_reply };
        self.read_body(response, limit).await
    }

    async fn read_body(
        &self,
        mut response: Response,
        limit: usize,
    ) -> Result<Reply, SendErrorKind> {
        let announced = response.content_length().unwrap_or(0) as usize;
        if announced > limit {
            return Err(SendErrorKind::ReplyTooLarge(limit));
        }
        let mut reply = Reply::new(response.status(), Vec::with_capacity(announced));
        let date = response.headers().get(DATE).and_then(|date| date.to_str().ok());
        reply.date = date.and_then(|date| httpdate::parse_http_date(date).ok());
        reply.charge = self.budget.as_ref().map(|budget| budget.charge(0));
        let mut large_reply = None;
        let broken = |error| SendErrorKind::of(&error, self.timeout);
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            let size = reply.body.len() + chunk.len();
            if size > limit {
                return Err(SendErrorKind::ReplyTooLarge(limit));
            }
            if size > MAX_REPLY_SIZE && large_reply.is_none() {
                large_reply = Some(self.large_reply.lock().await);
            }
            reply.body.extend_from_slice(&chunk);
            if let Some(charge) = &mut reply.charge {
                charge.set(size);
            }
        }
        Ok(reply)
    }

    fn error(&self, node: &str, kind: SendErrorKind) -> SendError {
        SendError { kind, node: node.to_owned(), section: self.section }
    }
}

/// Each name occurs once, since servers refuse a repeated one. The user's value replaces inlay's.
fn configured_headers(access: &Access<'_>, problems: &mut Problems) -> HeaderMap {
    let mut headers = HeaderMap::new();
    // Compressing replies costs the search server CPU, which is the scarcest thing here.
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    headers.insert(ACCEPT, HeaderValue::from_static(access.media_type));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(access.media_type));
    for (name, value) in &access.headers.0 {
        match (HeaderName::try_from(name), sensitive_header(value.expose_secret().trim())) {
            (Ok(name), Ok(value)) => _ = headers.insert(name, value),
            _ => problems.add(
                access.key("headers"),
                format!("{name:?} is not a valid header; use one line of plain text"),
            ),
        }
    }
    headers
}

fn configured_connections(access: &Access<'_>) -> Result<reqwest::Client, Problem> {
    let authorities = match access.ca_file {
        Some(path) => tls::read_authorities(&access.key("ca_file"), path)?,
        None => Vec::new(),
    };
    connections(authorities, tls::read_identity(access)?)
        .map_err(|message| Problem::new(access.section, message))
}

/// `authorities` are trusted besides the system's.
fn connections(
    authorities: Vec<Certificate>,
    identity: Option<Identity>,
) -> Result<reqwest::Client, String> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("inlay/", env!("CARGO_PKG_VERSION")))
        // Redirects are followed by hand, since a signature holds for one path only.
        .redirect(Policy::none());
    for authority in authorities {
        builder = builder.add_root_certificate(authority);
    }
    if let Some(identity) = identity {
        builder = builder.identity(identity);
    }
    builder.build().map_err(|error| format!("cannot set up the client: {}", root_cause(&error)))
}

/// How long a server that failed a request asks to be left alone.
fn retry_after(response: &Response) -> Option<Duration> {
    if response.status().is_success() {
        return None;
    }
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let pause = match value.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok()?,
    };
    Some(pause.min(LONGEST_RETRY_AFTER))
}
