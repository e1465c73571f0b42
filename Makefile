TARGET := $(or $(CARGO_TARGET_DIR),target)

.PHONY: help demo test test-airflow lint bench image generate record cargo

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1|\2/p' Makefile | awk -F'|' '{printf "%-16s %s\n", $$1, $$2}'

demo: cargo ## Run real Spark jobs for two tenants on a local cluster; KEEP=1 leaves it up
	@KEEP=$(KEEP) e2e/demo

test: cargo ## Run the pure tests, then scenarios on a real API server, then real Spark
	@e2e/test

lint: cargo ## Check the Rust, the shell scripts and the charts
	@e2e/lint

bench: cargo ## Measure the release build against a real API server
	@e2e/bench

image: cargo ## Write target/hearth-image.tar with no container daemon; IMAGE=name:tag renames it
	cargo build --locked --release --workspace
	@packaging/image $(TARGET)/release $(TARGET)/hearth-image.tar $(IMAGE)

generate: cargo ## Write the generated YAML again, after a change to the types
	HEARTH_GENERATE=1 cargo test --locked --workspace the_committed

test-airflow: cargo ## Run jobs through Airflow's real SparkKubernetesOperator
	@e2e/airflow/run

record: cargo ## Record again what real spark-submit creates, for the differential test
	@e2e/record

cargo:
	@command -v cargo >/dev/null || { echo "Hearth needs Rust 1.95 or newer: install it from https://rustup.rs" >&2; exit 1; }
