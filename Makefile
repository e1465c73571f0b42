TARGET := $(or $(CARGO_TARGET_DIR),target)

.PHONY: help demo test test-full test-airflow test-kueue test-install test-upgrade lint bench fuzz image dist generate record cargo

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1|\2/p' Makefile | awk -F'|' '{printf "%-18s %s\n", $$1, $$2}'

demo: cargo ## Run real Spark jobs for two tenants on a local cluster; KEEP=1 leaves it up
	@KEEP=$(KEEP) e2e/demo

test: cargo ## Run the pure tests, then scenarios on a real API server, then real Spark
	@e2e/test

test-full: cargo ## Run all of `make test`, and the slow scenarios that it reports as ignored
	@FULL=1 e2e/test

lint: cargo ## Check the Rust, its dependencies, the scripts, the charts and the workflow
	@e2e/lint

bench: cargo ## Measure the release build against a real API server
	@e2e/bench

fuzz: cargo ## Fuzz each parser for a minute, or for FUZZ_SECONDS; it needs a C++ compiler
	@fuzz/run

image: cargo ## Write target/hearth-image{,-history}.tar with no container daemon; IMAGE=name:tag renames them
	cargo build --locked --release --workspace
	@packaging/image $(TARGET)/release $(TARGET)/hearth-image.tar $(IMAGE)

dist: cargo ## Write the programs, the image and the charts of a release to target/dist; it needs Helm
	cargo build --locked --release --workspace
	@packaging/dist $(TARGET)/release $(TARGET)/dist $(IMAGE)

generate: cargo ## Write the generated YAML and reference pages again, after a change to the types
	HEARTH_GENERATE=1 cargo test --locked --workspace the_committed

test-airflow: cargo ## Run jobs through Airflow's real SparkKubernetesOperator
	@e2e/airflow/run

test-kueue: cargo ## Have real Kueue admit, evict and admit a job again
	@e2e/kueue/run

test-install: cargo ## Install the programs with cargo and the charts from archives, and use them
	@e2e/install

test-upgrade: cargo ## Upgrade a live installation of each release, with real Spark jobs running
	@e2e/upgrade

record: cargo ## Record again what real spark-submit creates, for the differential test
	@e2e/record

cargo:
	@command -v cargo >/dev/null || { echo "Hearth needs Rust 1.95 or newer: install it from https://rustup.rs" >&2; exit 1; }
