# From the repository's root: docker build --file deploy/Dockerfile --tag inlay:dev .

# Both stages are of one Debian release, because the binary links its OpenSSL and its Cyrus SASL.
FROM rust:1.95-bookworm AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libsasl2-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY src src
RUN cargo build --release --locked --features kerberos --bin inlay && strip target/release/inlay

FROM debian:bookworm-slim
# Unpinned, so that a rebuild picks up Debian's security updates.
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates krb5-user libsasl2-2 libsasl2-modules-gssapi-mit libssl3 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/inlay /usr/local/bin/inlay
# A number, which Kubernetes can check against runAsNonRoot.
USER 65532:65532
WORKDIR /etc/inlay
ENV INLAY__HTTP__LISTEN=0.0.0.0:9464
# Kerberos tickets go where a container may write even if its root is read-only.
ENV KRB5CCNAME=FILE:/dev/shm/krb5cc
EXPOSE 9464
ENTRYPOINT ["inlay"]
CMD ["run"]
