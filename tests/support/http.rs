//! Just enough HTTP/1.1 to stand between inlay and a search server.

use std::io::{self, BufRead, Write};
use std::sync::LazyLock;

use reqwest::blocking::Client;
use serde_json::Value;

use super::PATIENCE;

pub fn client() -> &'static Client {
    // Made once, because making one reads every system certificate.
    static CLIENT: LazyLock<Client> =
        LazyLock::new(|| Client::builder().no_proxy().timeout(PATIENCE).build().unwrap());
    &CLIENT
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query string.
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

/// One search of a multi-search, as sent.
#[derive(Debug)]
pub struct Item {
    pub header: String,
    pub body: String,
}

impl Request {
    /// Gives nothing once the client has gone. A request with a repeated header is never answered.
    pub fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut head = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = head.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let mut request = Self {
            method: words.next()?,
            path: words.next()?,
            headers: head.filter_map(|line| parse_header(&line)).collect(),
            body: String::new(),
        };
        for (name, _) in &request.headers {
            let times = request.headers.iter().filter(|(other, _)| other == name).count();
            assert_eq!(times, 1, "`{name}` is repeated, which Confluent's registry refuses");
        }
        assert_eq!(request.header("transfer-encoding"), None, "the proxy needs a length");
        let length = request.header("content-length").unwrap_or("0");
        let mut body = vec![0; length.parse().unwrap()];
        stream.read_exact(&mut body).ok()?;
        request.body = String::from_utf8(body).unwrap();
        Some(request)
    }

    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(key, _)| key == name)?;
        Some(value)
    }

    /// Empty unless this is a multi-search.
    pub fn items(&self) -> Vec<Item> {
        if !self.path.contains("_msearch") {
            return Vec::new();
        }
        let lines: Vec<&str> = self.body.lines().collect();
        let item = |pair: &[&str]| Item { header: pair[0].to_owned(), body: pair[1].to_owned() };
        lines.chunks(2).map(item).collect()
    }
}

impl Item {
    pub fn asks_for(&self, key: &str) -> bool {
        self.body.contains(&Value::from(key).to_string())
    }
}

fn parse_header(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once(':')?;
    Some((name.to_ascii_lowercase(), value.trim().to_owned()))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    /// More header lines, each with its line end.
    pub headers: String,
    pub body: String,
    /// Close the connection after this many bytes of the body, having promised them all.
    pub cut_at: Option<usize>,
}

impl Reply {
    pub fn json(status: u16, body: impl ToString) -> Self {
        Self {
            status,
            content_type: "application/json",
            headers: String::new(),
            body: body.to_string(),
            cut_at: None,
        }
    }

    /// The kind of page that a load balancer answers with.
    pub fn html(status: u16) -> Self {
        let body = format!("<html><body><h1>{status}</h1></body></html>");
        Self { content_type: "text/html", ..Self::json(status, body) }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn write(&self, stream: &mut impl Write) -> io::Result<()> {
        let Self { status, content_type, headers, body, cut_at } = self;
        let length = body.len();
        let head = format!(
            "HTTP/1.1 {status} \r\n{headers}content-type: {content_type}\r\ncontent-length: {length}\r\n\r\n"
        );
        let body = &body.as_bytes()[..cut_at.unwrap_or(length)];
        stream.write_all(&[head.as_bytes(), body].concat())?;
        stream.flush()
    }
}
