# What is missing is installed into .tools/, which comes first on the PATH.
WITH_TOOLS := PATH="$(CURDIR)/.tools/bin:$$PATH"
SECKILL := $(WITH_TOOLS) cargo run --release --locked --
REDIS_TESTS := deployments:: durability:: lock:: outages:: stored_format::

.PHONY: run compare chart drill lab test test-redis-versions lint redis postgres zookeeper bench-sink loadtest dashboards test-ecosystem lint-ecosystem python

## Start a local Redis Cluster and the service. Flags go in ARGS.
run: redis
	@$(SECKILL) demo $(ARGS)

## Measure segments against the single lock.
compare: redis
	@mkdir -p target
	@$(SECKILL) compare --json target/compare.json --report target/compare.html $(ARGS)

## Redraw the README's chart from the last comparison.
chart:
	sed -n '/^<svg/,$$p' target/compare.html | sed '/^<\/svg>/q' > docs/compare.svg

## Break sales in every way, and check the promises. Names and flags go in ARGS.
drill: redis
	@$(SECKILL) drill $(ARGS)

## Run each classic lock recipe under each classic fault. Flags go in ARGS.
lab: redis postgres zookeeper
	@$(SECKILL) lab $(ARGS)

## Time the sink on a backlog. ARGS is the number of orders.
bench-sink: redis postgres
	cargo build --release --locked
	@$(WITH_TOOLS) scripts/bench-sink "$${CARGO_TARGET_DIR:-target}/release/seckill" $(ARGS)

test: redis postgres zookeeper
	$(WITH_TOOLS) cargo test --locked $(ARGS)

## Run the tests that depend on Redis's behaviour on Redis 7.0 and on Valkey.
test-redis-versions:
	scripts/with-redis redis-7.0 cargo test --locked --test service -- $(REDIS_TESTS)
	scripts/with-redis valkey cargo test --locked --test service -- $(REDIS_TESTS)

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib
	@scripts/install-tools shellcheck
	$(WITH_TOOLS) shellcheck .ci/run scripts/* src/sandbox/*.sh loadtest/run loadtest/*.sh deploy/*.sh

redis:
	@scripts/install-redis

postgres:
	@scripts/install-postgres

zookeeper:
	@scripts/install-zookeeper

PYTHON := .tools/python/bin/python
SCRIPT ?= flash-sale.js

## Run loadtest/$(SCRIPT) against a demo of its own. The demo's flags go in ARGS.
loadtest: redis
	@scripts/install-tools $(if $(filter %.sh,$(SCRIPT)),oha jq,k6)
	@cargo build --release --locked
	@$(WITH_TOOLS) loadtest/run "$${CARGO_TARGET_DIR:-target}/release/seckill" "$(SCRIPT)" $(ARGS)

## Write grafana/dashboards/ from the panels in grafana/source/.
dashboards: python
	$(PYTHON) grafana/source/build.py grafana/dashboards

## Check the service with Java, k6, Prometheus, HAProxy, schemathesis and Chromium. pytest's flags go in ARGS.
test-ecosystem: redis python test-interop
	@scripts/install-tools k6 prometheus promtool haproxy docker-compose chromium wget
	cargo build --locked
	$(WITH_TOOLS) $(PYTHON) -m pytest tests/ecosystem $(ARGS)

lint-ecosystem: python
	@scripts/install-tools biome
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy --strict --cache-dir target/mypy grafana/source
	$(WITH_TOOLS) biome ci --colors=off --error-on-warnings

python:
	@scripts/install-python

.PHONY: test-interop bench-locks java-peer

## Share each lock with real Redisson and Curator. A test's name goes in TEST.
test-interop: redis zookeeper java-peer
	$(WITH_TOOLS) cargo test --locked --test interop $(TEST)

## Measure the lock against Redisson's. ARGS is the number of rounds.
bench-locks: redis java-peer
	@$(WITH_TOOLS) cargo bench --locked --bench locks -- $(ARGS)

java-peer:
	@scripts/install-tools java mvn
	$(WITH_TOOLS) mvn --batch-mode --quiet --file tests/interop/pom.xml compile
