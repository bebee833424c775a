//! A real Chromium, driven over WebDriver.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::helm::text;
use crate::support::http;
use crate::support::process::Process;
use crate::support::server::free_port;
use crate::tool;

pub struct Browser {
    session: String,
    driver: Process,
}

impl Browser {
    /// The screen's size is in CSS pixels.
    pub fn start(width: u32, height: u32) -> Self {
        let port = free_port();
        let (driver, url) = (
            tool::spawn("chromedriver", &[&format!("--port={port}")]),
            format!("http://127.0.0.1:{port}"),
        );
        driver.wait_until("the driver", || {
            http::client().get(format!("{url}/status")).send().is_ok()
        });
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
        ];
        // Chromium will not start as root with its sandbox.
        flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let screen = json!({"deviceMetrics": {"width": width, "height": height, "pixelRatio": 1, "mobile": true}});
        let options = json!({"goog:chromeOptions": {"args": flags, "mobileEmulation": screen}});
        let created =
            post(&format!("{url}/session"), json!({"capabilities": {"alwaysMatch": options}}));
        Self { session: format!("{url}/session/{}", text(&created["sessionId"])), driver }
    }

    pub fn open(&self, url: &str) {
        post(&format!("{}/url", self.session), json!({"url": url}));
    }

    /// Tried again, since the page may be loading anew just then.
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return document.readyState == 'complete' ? [{expression}] : null"), "args": []});
        let mut result = Value::Null;
        self.driver.wait_until(expression, || {
            result = post(&format!("{}/execute/sync", self.session), script.clone());
            result.is_array()
        });
        result[0].take()
    }

    pub fn screenshot(&self) -> Vec<u8> {
        let reply: Value = http::client()
            .get(format!("{}/screenshot", self.session))
            .send()
            .unwrap()
            .json()
            .unwrap();
        BASE64_STANDARD.decode(text(&reply["value"])).unwrap()
    }
}

impl Drop for Browser {
    /// The browser would outlive its driver.
    fn drop(&mut self) {
        let _ = http::client().delete(&self.session).send();
    }
}

fn post(url: &str, body: Value) -> Value {
    http::client().post(url).json(&body).send().unwrap().json::<Value>().unwrap()["value"].take()
}
