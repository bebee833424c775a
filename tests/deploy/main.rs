//! `make test-deploy`: what operators meet, before Helm, an API server, Prometheus and a browser.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../it/fixture.rs"]
mod fixture;

#[allow(dead_code)]
#[path = "../it/framed.rs"]
mod framed;

#[path = "../it/flights.rs"]
mod flights;

mod api_server;
mod browser;
mod helm;
mod kubelet;
mod tool;

mod aws;
mod chart;
mod image;
mod keda;
mod monitoring;
mod pods;
mod refresh;
mod release;
mod status_page;
