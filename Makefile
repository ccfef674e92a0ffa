# What is missing is installed into .tools/, which comes first on the PATH.
WITH_TOOLS := PATH="$(CURDIR)/.tools/bin:$$PATH"
SECKILL := $(WITH_TOOLS) cargo run --release --locked --

.PHONY: run compare chart test lint redis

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

test: redis
	$(WITH_TOOLS) cargo test --locked $(ARGS)

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib
	@scripts/install-shellcheck
	$(WITH_TOOLS) shellcheck .ci/run scripts/*

redis:
	@scripts/install-redis
