//! `make test-deploy`: what is under deploy/, before Helm, an API server, Prometheus and a real worker.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../it/fixture.rs"]
mod fixture;

#[allow(dead_code)]
#[path = "../it/framed.rs"]
mod framed;

mod api_server;
mod helm;
mod kubelet;
mod tool;

mod chart;
mod image;
mod keda;
mod monitoring;
mod pods;
