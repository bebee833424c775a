//! A proxy before the real search server that records requests and spoils replies on demand.

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use parking_lot::Mutex;

use super::fault::Fault;
use super::http::{self, Item, Reply, Request};

type Rule = Arc<dyn Fn(&Request, Reply) -> Reply + Send + Sync>;

pub struct Proxy {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    upstream: String,
    rule: Mutex<Option<Rule>>,
    requests: Mutex<Vec<Request>>,
    spoiled: AtomicUsize,
    stopped: AtomicBool,
}

impl Proxy {
    pub fn new(upstream: &str) -> Self {
        Self::wrapping(upstream, Some)
    }

    /// Passes each connection through `wrap`, such as a TLS handshake, which may refuse it.
    pub fn wrapping<S: Read + Write>(
        upstream: &str,
        wrap: impl Fn(TcpStream) -> Option<S> + Clone + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::new(State {
            upstream: upstream.to_owned(),
            rule: Mutex::default(),
            requests: Mutex::default(),
            spoiled: AtomicUsize::default(),
            stopped: AtomicBool::default(),
        });
        let proxy = Self { address, state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.stopped.load(SeqCst))
            {
                let (state, wrap) = (state.clone(), wrap.clone());
                thread::spawn(move || wrap(stream).map(|stream| state.serve(stream)));
            }
        });
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// From now on `rule` sees every request with the server's reply, and says what to answer.
    pub fn intercept(&self, rule: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static) {
        *self.state.rule.lock() = Some(Arc::new(rule));
    }

    /// Spoils the next so many answers for `key`. Going by key spares the probes sent at start.
    pub fn inject(&self, fault: Fault, key: &str, times: usize) {
        let (key, seen) = (key.to_owned(), AtomicUsize::new(0));
        self.intercept(move |request, reply| {
            match request.items().iter().position(|item| item.asks_for(&key)) {
                Some(position) if seen.fetch_add(1, SeqCst) < times => fault.apply(reply, position),
                _ => reply,
            }
        });
    }

    /// Answers everything with 503 until healed.
    pub fn go_down(&self) {
        self.intercept(|_, _| Reply::html(503));
    }

    pub fn heal(&self) {
        *self.state.rule.lock() = None;
    }

    /// How many replies were changed: the proof that a fault struck.
    pub fn spoiled(&self) -> usize {
        self.state.spoiled.load(SeqCst)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().clone()
    }

    /// Every item of a multi-search so far, the probes sent at start included.
    pub fn searches(&self) -> Vec<Item> {
        self.state.requests.lock().iter().flat_map(Request::items).collect()
    }

    /// Every search so far that asked for `key`.
    pub fn searches_for(&self, key: &str) -> Vec<Item> {
        let requests = self.state.requests.lock();
        requests.iter().flat_map(Request::items).filter(|item| item.asks_for(key)).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        // Wakes the thread that is blocked in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

impl State {
    fn serve(&self, stream: impl Read + Write) {
        let mut stream = BufReader::new(stream);
        while let Some(request) = Request::read(&mut stream) {
            self.requests.lock().push(request.clone());
            let reply = self.answer(&request);
            if reply.write(stream.get_mut()).is_err() || reply.cut_at.is_some() {
                return;
            }
        }
    }

    fn answer(&self, request: &Request) -> Reply {
        let honest = self.forward(request).unwrap_or_else(|_| Reply::html(502));
        let Some(rule) = self.rule.lock().clone() else {
            return honest;
        };
        let reply = rule(request, honest.clone());
        self.spoiled.fetch_add(usize::from(reply != honest), SeqCst);
        reply
    }

    /// Credentials stop here, so that tests can make up their own.
    fn forward(&self, request: &Request) -> reqwest::Result<Reply> {
        let url = self.upstream.clone() + &request.path;
        let mut forwarded = http::client().request(request.method.parse().unwrap(), url);
        for name in ["accept", "content-type"] {
            if let Some(value) = request.header(name) {
                forwarded = forwarded.header(name, value);
            }
        }
        let response = forwarded.body(request.body.clone()).send()?;
        Ok(Reply::json(response.status().as_u16(), response.text()?))
    }
}
