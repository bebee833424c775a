//! Asks botocore and AWS's signer for MSK what a signature should be.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::account::{Keys, REGION};
use crate::support::http::Request;
use crate::support::inlay::WITHOUT_AWS;

/// Ends by itself with this program, when its stdin closes.
static JUDGE: LazyLock<Mutex<Child>> = LazyLock::new(|| {
    let mut python = Command::new("dev/python");
    python.env("PYTHON_REQUIREMENTS", "tests/clients/aws_requirements.txt").envs(WITHOUT_AWS);
    python.arg("tests/clients/aws_judge.py").stdin(Stdio::piped()).stdout(Stdio::piped());
    python.spawn().unwrap().into()
});

/// The first answer may take a download, for which no request of a worker would wait.
pub fn wait_until_ready(keys: &Keys) {
    msk_token(keys, "20260301T000000Z");
}

/// The header `Authorization`, over those of the request's headers that are `signed`.
pub fn authorization(keys: &Keys, service: &str, request: &Request, signed: &[&str]) -> String {
    let headers = request.headers.iter().filter(|(name, _)| signed.contains(&name.as_str()));
    let headers = Map::from_iter(headers.map(|(name, value)| (name.clone(), json!(value))));
    let question = json!({
        "wanted": "authorization",
        "service": service,
        "time": request.header("x-amz-date"),
        "method": request.method,
        "url": format!("http://{}{}", request.header("host").unwrap(), request.path),
        "headers": headers,
        "body": request.body,
    });
    ask(keys, question)
}

pub fn msk_token(keys: &Keys, time: &str) -> String {
    let user_agent = concat!("inlay/", env!("CARGO_PKG_VERSION"));
    ask(keys, json!({"wanted": "msk_token", "time": time, "user_agent": user_agent}))
}

fn ask(keys: &Keys, mut question: Value) -> String {
    question["region"] = json!(REGION);
    question["keys"] = Value::from_iter(keys.variables());
    let mut judge = JUDGE.lock();
    writeln!(judge.stdin.as_mut().unwrap(), "{question}").unwrap();
    let mut answer = String::new();
    BufReader::new(judge.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
    answer.strip_suffix('\n').expect("the judge has ended").to_owned()
}
