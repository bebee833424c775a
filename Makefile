# Without OpenSSL's headers, build it from source.
FEATURES := $(shell pkg-config --exists openssl 2>/dev/null || echo --features vendored-openssl)
SCRIPTS := dev/lib.sh dev/demo dev/kafka dev/need dev/search dev/servers dev/tools .ci/run
COMPILE_JAVA := mvn --batch-mode --quiet --file bench/java compile

.PHONY: help demo test test-deploy chaos bench lint up down

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /  make \1	/p' Makefile

demo: ## Enrich a day of flights on real servers
	@dev/need rust openssl java
	cargo build --locked $(FEATURES)
	@dev/demo cargo run --quiet --locked $(FEATURES) --

test: ## Run every test on real servers; ARGS goes to cargo test
	@dev/need rust openssl $(if $(and $(INLAY_TEST_BROKERS),$(INLAY_TEST_SEARCH_URL),$(INLAY_TEST_OPENSEARCH_URL)),,java)
	cargo test --locked $(FEATURES) --no-run
	dev/servers with cargo test --locked $(FEATURES) $(ARGS)

test-deploy: ## Check the chart, the dashboard and the alerts for real; ARGS goes to cargo test
	@dev/need rust openssl java deploy
	cargo test --locked $(FEATURES) --test deploy --no-run
	dev/tools dev/servers with-main cargo test --locked $(FEATURES) --test deploy $(ARGS)

# An optimised build for the full schedule; the short one shares the tests' build.
chaos: ## Run the fault suite on servers of its own; ARGS=--help lists the options
	@dev/need rust openssl java
	@dev/kafka fetch && dev/search fetch
	cargo test --locked $(FEATURES) $(if $(findstring --short,$(ARGS)),,--release) --test chaos -- $(ARGS)

# The benchmark loads its servers fully, so it must never reach a cluster named for the tests.
bench: ## Measure inlay and its peers; ARGS=--help lists the options
	@dev/need rust openssl java
	$(COMPILE_JAVA)
	cargo bench --locked $(FEATURES) --bench bench --no-run
	env -u INLAY_TEST_BROKERS -u INLAY_TEST_SEARCH_URL \
		dev/servers with-main cargo bench --quiet --locked $(FEATURES) --bench bench -- $(ARGS)

lint: ## Run rustfmt, clippy, shellcheck and javac's lints
	@dev/need rust openssl java lint
	cargo fmt --check
	cargo clippy --locked $(FEATURES) --all-targets -- --deny warnings
	cargo clippy --locked $(FEATURES) --test chaos --test deploy -- --deny warnings
	shellcheck $(SCRIPTS)
	$(COMPILE_JAVA)
	javac -Xlint:all -Werror -cp 'bench/java/target/dependency/*' -d target/java dev/Demo.java tests/security/*.java

up: ## Start Kafka, Elasticsearch and OpenSearch, and leave them running
	@dev/servers up

down: ## Stop them and delete their data
	@dev/servers down
