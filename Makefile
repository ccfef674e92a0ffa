# What is missing is installed into .tools/, which comes first on the PATH.
WITH_TOOLS := PATH="$(CURDIR)/.tools/bin:$$PATH"
SECKILL := $(WITH_TOOLS) cargo run --release --locked --
RELEASE := $${CARGO_TARGET_DIR:-target}/release/seckill
PYTHON := .tools/python/bin/python
MAVEN := $(WITH_TOOLS) mvn --batch-mode --quiet
PEERS := --bin seckill --example ceiling-peer --example lua-peer --example postgres-peer --example delay-proxy
# A filter matches any part of a test's name, so lock:: alone would take in the other back ends.
REDIS_TESTS := conformance::on_redis:: deployments:: durability:: late_requests:: lock:: outages:: real_redis:: stored_format:: \
	--skip postgres_lock:: --skip zookeeper_lock::
SCRIPT ?= flash-sale.js
# The tests mostly wait for servers, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 4

.PHONY: run simulate planted-bugs drill lab loadtest

## Start a local Redis Cluster and the service. Flags go in ARGS.
run: redis
	@$(WITH_TOOLS) cargo run --profile demo --locked -- demo $(ARGS)

## Search the orders in which things can go wrong, against a model of Redis. Flags go in ARGS; try --help.
simulate:
	@cargo run --profile simulate --locked --example simulate -- $(ARGS)

## See the simulator find each bug of simulator/planted.rs. Names go in ARGS.
planted-bugs:
	@cargo run --profile simulate --locked --example simulate -- --runs 10000 --find $(ARGS)

## Break sales in every way, and check the promises. Names and flags go in ARGS.
drill: redis postgres
	@$(SECKILL) drill $(ARGS)

## Run each classic lock recipe under each classic fault. Flags go in ARGS.
lab: redis postgres zookeeper
	@$(SECKILL) lab $(ARGS)

## Run loadtest/$(SCRIPT) against a demo of its own. The demo's flags go in ARGS.
loadtest: redis
	@scripts/install-tools $(if $(filter %.sh,$(SCRIPT)),oha jq,k6)
	@cargo build --release --locked
	@$(WITH_TOOLS) loadtest/run "$(RELEASE)" "$(SCRIPT)" $(ARGS)

.PHONY: compare bench cost bench-locks bench-sink

## Measure segments against the single lock.
compare: redis
	@mkdir -p target
	@$(SECKILL) compare --json target/compare.json --report target/compare.html $(ARGS)

## Measure the service against its peers. Sections and flags go in ARGS; try --help.
bench: redis postgres python redisson-peer
	@scripts/install-tools wrk oha openssl haproxy
	@cargo build --release --locked $(PEERS)
	@$(WITH_TOOLS) $(PYTHON) -m loadtest.bench $(ARGS)

## Count what a purchase, a confirm and a refusal cost. callgrind's profiles go to target/release/profiles/.
cost: redis python
	@scripts/install-tools wrk valgrind
	@cargo build --release --locked $(PEERS)
	@$(WITH_TOOLS) $(PYTHON) -m loadtest.bench cost $(ARGS)

## Measure the lock against Redisson's. ARGS is the number of rounds.
bench-locks: redis interop-peer
	@$(WITH_TOOLS) cargo bench --locked --bench locks -- $(ARGS)

## Time the sink on a backlog. ARGS is the number of orders.
bench-sink: redis postgres
	cargo build --release --locked
	@$(WITH_TOOLS) scripts/bench-sink "$(RELEASE)" $(ARGS)

.PHONY: test test-redis-versions test-interop test-ecosystem lint lint-ecosystem

test: redis postgres zookeeper
	@scripts/install-tools curl nginx pgbouncer openssl
	$(WITH_TOOLS) cargo test --locked $(ARGS)

## Run the tests that depend on Redis's behaviour on Redis 7.0 and on Valkey.
test-redis-versions: postgres
	$(WITH_TOOLS) scripts/with-redis redis-7.0 cargo test --locked --test service -- $(REDIS_TESTS)
	$(WITH_TOOLS) scripts/with-redis valkey cargo test --locked --test service -- $(REDIS_TESTS)

## Share each lock with real Redisson and Curator. A test's name goes in TEST.
test-interop: redis zookeeper interop-peer
	$(WITH_TOOLS) cargo test --locked --test interop $(TEST)

## Check the service with Java, k6, Prometheus, HAProxy, schemathesis and Chromium. pytest's flags go in ARGS.
test-ecosystem: redis python redisson-peer test-interop
	@scripts/install-tools k6 prometheus promtool haproxy docker-compose chromium wget wrk npm
	cargo build --locked $(PEERS) --example shop
	$(WITH_TOOLS) $(PYTHON) -m pytest tests/ecosystem $(ARGS)

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	for feature in "" redis postgres zookeeper service tools; do \
		cargo clippy --locked --no-default-features --features "$$feature" -- -D warnings || exit; \
	done
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib
	@scripts/install-tools shellcheck
	$(WITH_TOOLS) shellcheck .ci/run scripts/* src/sandbox/*.sh loadtest/run loadtest/*.sh deploy/*.sh

lint-ecosystem: python
	@scripts/install-tools biome
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy --strict --cache-dir target/mypy grafana/source loadtest/bench
	$(WITH_TOOLS) biome ci --colors=off --error-on-warnings

.PHONY: chart dashboards

## Redraw the README's charts from the last `make compare` and `make bench`.
chart:
	sed -n '/^<svg/,$$p' target/compare.html | sed '/^<\/svg>/q' > docs/compare.svg
	cp target/bench.svg docs/scale-out.svg

## Write grafana/dashboards/ from the panels in grafana/source/.
dashboards: python
	$(PYTHON) grafana/source/build.py grafana/dashboards

.PHONY: redis postgres zookeeper python java redisson-peer interop-peer

redis postgres zookeeper python:
	@scripts/install-$@

java:
	@scripts/install-tools java mvn

redisson-peer: java
	@$(MAVEN) --file loadtest/peers/redisson compile >&2

interop-peer: java
	@$(MAVEN) --file tests/interop compile >&2
