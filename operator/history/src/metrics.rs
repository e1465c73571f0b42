//! History's Prometheus metrics.

use prometheus::{IntCounter, IntGauge, Registry, TextEncoder, core::Collector, process_collector::ProcessCollector};

pub struct Metrics {
    registry: Registry,
    pub archived: IntCounter,
    pub waiting: IntGauge,
    pub errors: IntCounter,
    pub bytes: IntGauge,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        fn add<M: Collector + Clone + 'static>(registry: &Registry, metric: M) -> prometheus::Result<M> {
            registry.register(Box::new(metric.clone())).map(|()| metric)
        }
        let registry = Registry::new();
        registry.register(Box::new(ProcessCollector::for_self()))?;
        let counter = |name, help| add(&registry, IntCounter::new(format!("hearth_history_{name}"), help)?);
        let gauge = |name, help| add(&registry, IntGauge::new(format!("hearth_history_{name}"), help)?);
        Ok(Self {
            archived: counter("runs_archived_total", "Runs written to the archive")?,
            waiting: gauge("runs_waiting", "Finished runs that are not in the archive yet")?,
            errors: counter("archive_errors_total", "Failed attempts to write a run")?,
            bytes: gauge("archive_bytes", "The size of the archive's records and logs")?,
            registry,
        })
    }

    pub fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
