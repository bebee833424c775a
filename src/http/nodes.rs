//! The nodes of one server, and the order in which a request tries them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use url::Url;

/// How long a node that failed is passed over, if there are others.
const SIDELINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Balancing {
    /// Spreads the load over a search cluster, and sidelines a node that fails.
    RoundRobin,
    /// Stays with the node that answered last, which has what was just written to it.
    Sticky,
}

pub struct ServerNode {
    pub url: Url,
    position: usize,
    sidelined_until: Mutex<Option<Instant>>,
    /// Set by a reply's `Retry-After`.
    pub(super) paused_until: Mutex<Option<Instant>>,
}

pub struct Nodes {
    all: Vec<ServerNode>,
    balancing: Balancing,
    /// The position of the next request's first node, modulo their number.
    next: AtomicUsize,
}

impl Nodes {
    pub fn new(urls: Vec<Url>, balancing: Balancing) -> Self {
        let node = |(position, url)| ServerNode {
            url,
            position,
            sidelined_until: Mutex::default(),
            paused_until: Mutex::default(),
        };
        Self { all: urls.into_iter().enumerate().map(node).collect(), balancing, next: 0.into() }
    }

    pub fn current(&self) -> &ServerNode {
        debug_assert!(self.balancing == Balancing::Sticky, "only sticky nodes have a current one");
        &self.all[self.next.load(Ordering::Relaxed)]
    }

    pub fn all_paused_until(&self) -> Option<Instant> {
        self.all.iter().map(|node| *node.paused_until.lock()).min()?
    }

    /// Each node once, with the sidelined ones last. `timeout` is that of the request.
    pub fn in_turn(&self, timeout: Duration) -> Vec<&ServerNode> {
        let step = usize::from(self.balancing == Balancing::RoundRobin);
        let mut nodes: Vec<_> = self.all.iter().collect();
        nodes.rotate_left(self.next.fetch_add(step, Ordering::Relaxed) % self.all.len().max(1));
        let now = Instant::now();
        nodes.sort_by_cached_key(|node| node.sidelined_until.lock().filter(|until| *until > now));
        // One request finds out whether a node is back, while the others keep away.
        if let Some(node) = nodes.first()
            && let Some(until) = node.sidelined_until.lock().as_mut()
        {
            *until = now + timeout;
        }
        nodes
    }

    pub fn note_failure(&self, node: &ServerNode, reason: &str) {
        if self.balancing == Balancing::RoundRobin
            && node.sidelined_until.lock().replace(Instant::now() + SIDELINE).is_none()
            && self.all.len() > 1
        {
            tracing::warn!(
                node = node.url.as_str(),
                reason,
                "a search node failed, and is skipped for a while"
            );
        }
    }

    pub fn note_answer(&self, node: &ServerNode) {
        if self.balancing == Balancing::Sticky {
            self.next.store(node.position, Ordering::Relaxed);
        } else if node.sidelined_until.lock().take().is_some() && self.all.len() > 1 {
            tracing::info!(node = node.url.as_str(), "a search node is back");
        }
    }
}

/// Each ends in a slash.
pub fn parse_urls(written: &[&str], example: &str) -> Result<Vec<Url>, String> {
    let may_hold_password =
        written.iter().any(|text| text.contains(['@', '?', '#']) || text.matches(':').count() > 1);
    let parse = |text: &&str| {
        // An @ past the host means that a password's `/`, `?` or `#` cut the URL in the wrong place.
        let is_sound = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && !url[url::Position::BeforePath..].contains(['@', '?', '#'])
        };
        Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok().filter(is_sound).ok_or_else(
            || {
                let shown =
                    if may_hold_password { "the value".to_owned() } else { format!("`{text}`") };
                format!("{shown} is not a URL such as `{example}`")
            },
        )
    };
    written.iter().map(parse).collect()
}
