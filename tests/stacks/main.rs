//! Runs the real binary beside the other programs that its users run.
//!
//! Each test starts what is particular to it, and also uses the servers of `make up`.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../it/fixture.rs"]
mod fixture;
#[allow(dead_code)]
#[path = "../it/framed.rs"]
mod framed;

#[allow(dead_code)]
#[path = "../security/pki.rs"]
mod pki;

mod apicurio;
mod aws;
mod debezium;
mod kerberos;
mod offline_partitions;
mod two_clusters;
mod vectors;
