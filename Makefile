# Without OpenSSL's headers, build it from source.
FEATURES := $(shell pkg-config --exists openssl 2>/dev/null || echo --features vendored-openssl)
SCRIPTS := dev/lib.sh dev/bento dev/connect dev/demo dev/demo-debezium dev/dist dev/fuzz dev/kafka dev/need dev/old-brokers \
	dev/postgres dev/python dev/registry dev/search dev/servers dev/tools dev/versions .ci/run
TARGET := $(or $(CARGO_TARGET_DIR),target)
COMPILE_JAVA := mvn --batch-mode --quiet --file bench/java compile

# Most tests wait for a server or a timeout, so more run at once than a small machine has cores.
export RUST_TEST_THREADS ?= 4
# A server that lives for one run of the tests would spend more on optimising its code than it gains.
test test-deploy test-stacks test-versions: export KAFKA_OPTS ?= -XX:TieredStopAtLevel=1
test test-deploy test-stacks test-versions: export SEARCH_OPTS ?= -XX:TieredStopAtLevel=1

.PHONY: help demo demo-debezium test test-deploy test-memory test-stacks test-versions simulate chaos fuzz bench dist lint up down

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /  make \1	/p' Makefile

demo: ## Enrich a day of flights on real servers
	@dev/need rust openssl java
	cargo build --locked $(FEATURES)
	@dev/demo cargo run --quiet --locked $(FEATURES) --

# It must never reach a cluster named for the tests, and it needs no second search server.
demo-debezium: ## Enrich Debezium's changes from PostgreSQL on their way to a JDBC sink
	@dev/need rust openssl java debezium
	cargo build --locked $(FEATURES)
	@env -u INLAY_TEST_BROKERS -u INLAY_TEST_SEARCH_URL -u INLAY_TEST_REGISTRY_URL INLAY_TEST_OPENSEARCH_URL=none \
		dev/servers with dev/demo-debezium cargo run --quiet --locked $(FEATURES) --

test: ## Run the tests on real servers; ARGS goes to cargo test
	@dev/need rust openssl java python
	cargo test --locked $(FEATURES) --no-run
	dev/servers with cargo test --locked $(FEATURES) $(ARGS)

test-deploy: ## Check the chart, the dashboard, the alerts, the status page and the archive; ARGS goes to cargo test
	@dev/need rust openssl java deploy
	cargo test --locked $(FEATURES) --test deploy --no-run
	dev/tools dev/servers with cargo test --locked $(FEATURES) --test deploy $(ARGS)

# The largest mappings take the search server far more than its usual heap.
test-memory: ## Run the memory tests at ten times their size, on servers of their own
	@dev/need rust openssl java
	cargo test --locked $(FEATURES) --release --test memory --no-run
	env -u INLAY_TEST_BROKERS -u INLAY_TEST_SEARCH_URL INLAY_TEST_SCALE=$(or $(SCALE),10) SEARCH_HEAP=4g \
		SERVERS_DIR=.servers/memory KAFKA_PORT=19094 SEARCH_PORT=19202 dev/servers with-main \
		cargo test --locked $(FEATURES) --release --test memory -- --test-threads 1 --nocapture $(ARGS)

test-stacks: ## Run the worker beside Debezium, older brokers, AWS's signatures and Kerberos; ARGS goes to cargo test
	@dev/need rust openssl java python debezium stacks
	cargo test --locked $(FEATURES) --features kerberos --test stacks --test it --no-run
ifneq ($(ARGS),old_brokers)
	dev/servers with cargo test --locked $(FEATURES) --features kerberos --test stacks $(ARGS)
endif
ifeq ($(filter-out old_brokers,$(ARGS)),)
	FEATURES='$(FEATURES) --features kerberos' dev/old-brokers
endif

test-versions: ## Run the search tests on older and newer servers; ARGS names some
	@dev/need rust openssl java
	cargo test --locked $(FEATURES) --test cases --test it --no-run
	FEATURES='$(FEATURES)' dev/versions $(ARGS)

simulate: ## Play seeded faults against a model of Kafka, from SEED until there were so many FAULTS
	@dev/need rust openssl
	FAULTS=$(or $(FAULTS),100000) cargo test --locked $(FEATURES) --release --lib \
		--config profile.release.package.inlay.debug-assertions=true simulator::no_history -- --nocapture

fuzz: ## Fuzz each parser for ten minutes; needs nightly Rust and cargo-fuzz
	for seeds in fuzz/seeds/*.txt; do dev/fuzz "$$(basename "$$seeds" .txt)" 600 || exit; done

# An optimised build for the full schedule; the short one shares the tests' build.
chaos: ## Run the fault suite on servers of its own; ARGS=--help lists the options
	@dev/need rust openssl java
	@dev/kafka fetch && dev/search fetch && dev/registry fetch
	cargo test --locked $(FEATURES) $(if $(findstring --short,$(ARGS)),,--release) --test chaos -- $(ARGS)

# The benchmark loads its servers fully, so it must never reach a cluster named for the tests.
bench: ## Measure inlay and its peers; ARGS=--help lists the options
	@dev/need rust openssl java
	$(COMPILE_JAVA)
	@dev/bento fetch && dev/registry fetch && SEARCH=opensearch dev/search fetch
	cargo bench --locked $(FEATURES) --bench bench --no-run
	env -u INLAY_TEST_BROKERS -u INLAY_TEST_SEARCH_URL \
		dev/servers with-main cargo bench --quiet --locked $(FEATURES) --bench bench -- $(ARGS)

dist: ## Build the archive and the chart of a release, into target/dist
	@dev/need rust perl
	cargo build --locked --release --features vendored-openssl
	dev/dist check $(TARGET)/release/inlay
	$(if $(shell command -v helm),,dev/tools) dev/dist pack $(TARGET)/release/inlay target/dist

lint: ## Run rustfmt, clippy, shellcheck, actionlint, ruff, mypy, gofmt and javac's lints
	@dev/need rust openssl java python lint
	cargo fmt --check
	cargo clippy --locked $(FEATURES) --all-targets -- --deny warnings
	cargo clippy --locked $(FEATURES) --test chaos --test deploy --test stacks -- --deny warnings
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --manifest-path fuzz/Cargo.toml --target-dir $(TARGET) -- --deny warnings
	shellcheck $(SCRIPTS)
	dev/tools actionlint
	dev/python -m ruff check --no-cache tests/clients
	dev/python -m ruff format --no-cache --check tests/clients
	dev/python -m mypy --cache-dir target/mypy --config-file tests/clients/pyproject.toml tests/clients
	gofmt <bench/bento/main.go | diff bench/bento/main.go -
	$(COMPILE_JAVA)
	javac -Xlint:all -Werror -cp 'bench/java/target/dependency/*' -d target/java dev/Demo.java tests/security/*.java
	dev/kafka java com.sun.tools.javac.Main -Xlint:all,-path -Werror -d target/java tests/clients/*.java tests/stacks/aws/*.java
	dev/registry java com.sun.tools.javac.Main -Xlint:all,-path -Werror -d target/java tests/clients/apicurio/*.java

up: ## Start Kafka, Elasticsearch, OpenSearch and a schema registry, and leave them running
	@dev/servers up

down: ## Stop them and delete their data
	@dev/servers down
