//! The worker on AWS, whose services are played on loopback and judged by AWS's own libraries.

mod account;
mod domain;
mod judge;
mod msk;

mod credentials;
mod iam;
mod signing;

use std::io::BufReader;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use crate::support::http::{Reply, Request};
use crate::support::process::Finished;

/// A part of every secret key and token.
const SECRET: &str = "hush";

/// Answers requests until the tests end, and gives its URL.
fn serve(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (mut stream, answer) = (BufReader::new(stream), answer.clone());
            thread::spawn(move || {
                while let Some(request) = Request::read(&mut stream) {
                    let _ = answer(&request).write(stream.get_mut());
                }
            });
        }
    });
    url
}

#[track_caller]
fn assert_keeps_secrets(finished: Finished) -> Finished {
    // The last is how the Base64 of a token for MSK begins.
    for secret in [SECRET, "Signature=", "aHR0cHM6Ly9rYWZrYS"] {
        assert!(!finished.stdout.contains(secret), "the output holds {secret:?}");
        assert!(!finished.stderr.contains(secret), "the log holds {secret:?}");
    }
    finished
}

/// Exit code 2, and an error about `key` that holds `fix`.
#[track_caller]
fn assert_refused(finished: Finished, key: &str, fix: &str) {
    let finished = assert_keeps_secrets(finished).exits(2);
    let start = format!("error: {key}: ");
    let is_wanted = |line: &str| line.starts_with(&start) && line.contains(fix);
    assert!(finished.stderr.lines().any(is_wanted), "no error about {key} holds {fix:?}");
}
