//! Finds what a run's figures say about its size, and what to change.

use serde_json::{Map, Value, json};

use crate::{
    report::{Advice, Finding, HEAP_FULL, OOM_KILLED, Report, Topic},
    units::{Bytes, Millis, percent},
};

/// The figures of a shorter run are mostly those of JVMs that are warming up.
const SHORTEST_RUN: Millis = Millis(20_000);
/// Without polling, the heap is sampled at each heartbeat, so a run needs this long to have a dozen samples.
const SHORTEST_UNPOLLED_RUN: Millis = Millis(120_000);
/// Spark keeps this much of a heap for itself.
const RESERVED_HEAP: Bytes = Bytes::mebibytes(300);
const SMALLEST_HEAP: Bytes = Bytes::mebibytes(512);
const SIZE_STEP: Bytes = Bytes::mebibytes(128);

struct Advisor<'a> {
    report: &'a Report,
    advice: Advice,
    /// The heap that the findings so far call for.
    heap: Option<Bytes>,
    /// The patch of `spec.executor`.
    executor: Map<String, Value>,
}

pub fn of(report: &Report) -> Advice {
    let mut advisor = Advisor { report, advice: Advice::default(), heap: None, executor: Map::new() };
    advisor.out_of_memory();
    advisor.skew();
    advisor.spill();
    advisor.garbage_collection();
    if !report.is_complete {
        advisor.lacks("The log stops before the job's end, so it cannot show that anything was too large.");
    } else if report.tasks.unfinished > 0 {
        advisor.lacks("The job was stopped while tasks were running, so it cannot show that anything was too large.");
    } else if report.time.total - report.time.startup < SHORTEST_RUN {
        advisor.lacks(&format!(
            "The run worked for less than {SHORTEST_RUN}, so it cannot show that anything was too large."
        ));
    } else {
        advisor.unused_memory();
        advisor.idle_cores();
    }
    let Advisor { mut advice, heap, mut executor, .. } = advisor;
    executor.extend(heap.map(|size| ("memory".into(), as_spark_size(size).into())));
    advice.patch = (!executor.is_empty()).then(|| json!({"spec": {"executor": executor}}));
    advice
}

impl Advisor<'_> {
    fn out_of_memory(&mut self) {
        let Report { tasks, memory, .. } = self.report;
        if let Some(count) = tasks.failures.get(HEAP_FULL) {
            self.grow_heap_by_half();
            let action = "Raise the executors' heap, or use more partitions.";
            self.find(Topic::OutOfMemory, format!("{} failed because {HEAP_FULL}.", in_tasks(*count)), action);
        }
        if let Some(count) = tasks.failures.get(OOM_KILLED) {
            self.executor
                .extend(memory.overhead.map(|it| ("memoryOverhead".into(), as_spark_size(it.times(2u8)).into())));
            let action = "Raise the executors' overhead, which Python and native code use.";
            self.find(Topic::OutOfMemory, format!("{} failed because {OOM_KILLED}.", in_tasks(*count)), action);
        }
    }

    fn skew(&mut self) {
        let Some(stage) = self.report.stages.iter().max_by_key(|stage| stage.time_lost_to_skew()) else { return };
        let lost = stage.time_lost_to_skew();
        if lost >= Millis(5000) && percent(lost, self.report.time.total) >= 5 {
            let evidence = format!(
                "In stage {}, one task read {} records in {}, and the median task {} in {}.",
                stage.id, stage.longest_tasks_records, stage.longest_task, stage.median_records, stage.median_task
            );
            let action =
                "More executors will not help. Find the key or the file that is so large, and salt or split it.";
            self.find(Topic::Skew, evidence, action);
        }
    }

    fn spill(&mut self) {
        let Report { stages, memory, cores, .. } = self.report;
        let Some(stage) = stages.iter().max_by_key(|stage| stage.totals.disk_spilled) else { return };
        let totals = stage.totals;
        if totals.memory_spilled < Bytes::mebibytes(256)
            || totals.disk_spilled.times(10u8) < totals.input + totals.shuffle_read
        {
            return;
        }
        // Tasks share 60% of the heap beyond the reserve, so twice their need leaves a margin of a fifth.
        let needed = stage.most_task_memory.times(cores.per_executor).times(2u8) + RESERVED_HEAP;
        self.heap =
            self.heap.max(memory.heap.map(|heap| needed.min(heap.times(4u8))).filter(|it| Some(*it) > memory.heap));
        let evidence = format!(
            "Stage {} spilled {} from memory, which was {} on disk. Its largest task needed {}.",
            stage.id, totals.memory_spilled, totals.disk_spilled, stage.most_task_memory
        );
        let action =
            format!("Raise the executors' heap, or divide the stage into more than its {} partitions.", stage.tasks);
        self.find(Topic::Spill, evidence, &action);
    }

    fn garbage_collection(&mut self) {
        let totals = self.report.totals;
        let share = percent(totals.gc_time, totals.run_time);
        if share >= 15 && totals.run_time >= Millis(60_000) {
            self.grow_heap_by_half();
            let evidence =
                format!("Garbage collection took {share}% of the tasks' time, which was {}.", totals.run_time);
            self.find(Topic::GarbageCollection, evidence, "Raise the executors' heap, or cache less.");
        }
    }

    /// A peak includes garbage, so a low one proves waste, but a high one does not prove need.
    fn unused_memory(&mut self) {
        let Report { memory, time, totals, .. } = self.report;
        if self.heap.is_some() || totals.memory_spilled > Bytes(0) {
            return;
        }
        let Some(heap) = memory.heap else {
            return self.lacks("The executors are not all of one size, so their heap is not judged.");
        };
        let Some(peak) = memory.peak_heap.filter(|_| memory.is_polled || time.jobs >= SHORTEST_UNPOLLED_RUN) else {
            return self.lacks("The heap was sampled too seldom to judge its size; set spark.executor.metrics.pollingInterval to 500ms.");
        };
        let enough = (peak + Bytes(peak.0 / 5) + RESERVED_HEAP).max(SMALLEST_HEAP);
        if enough.times(10u8) <= heap.times(7u8) && heap - enough >= SMALLEST_HEAP {
            self.heap = Some(enough);
            let evidence = format!("No executor used more than {peak} of its heap of {heap}, and nothing spilled.");
            self.find(
                Topic::UnusedMemory,
                evidence,
                "Lower the executors' heap, if this run's input was of the usual size.",
            );
        }
    }

    fn idle_cores(&mut self) {
        let Report { cores, time, .. } = self.report;
        let idle = percent(cores.available - cores.busy, cores.available);
        let is_skewed = self.advice.findings.iter().any(|finding| finding.topic == Topic::Skew);
        if idle <= 50 || cores.most_executors <= 1 || is_skewed {
            return;
        }
        let needed = cores.most_needed.div_ceil(cores.per_executor.max(1).into()).max(1);
        let action = if cores.is_dynamic {
            "Lower minExecutors or spark.dynamicAllocation.executorIdleTimeout, or use more partitions."
        } else if needed < cores.most_executors.into() {
            self.executor.insert("instances".into(), needed.into());
            "Ask for fewer executors, or use more partitions."
        } else {
            "Some stages use every executor, so turn on dynamic allocation, which gives them back in between."
        };
        let evidence = format!(
            "The cores of {} executors were idle for {idle}% of their time. The busiest stage used {} cores, and the driver worked alone for {}.",
            cores.most_executors, cores.most_needed, time.driver
        );
        self.find(Topic::IdleCores, evidence, action);
    }

    fn grow_heap_by_half(&mut self) {
        self.heap = self.heap.max(self.report.memory.heap.map(|heap| heap + Bytes(heap.0 / 2)));
    }

    fn find(&mut self, topic: Topic, evidence: String, action: &str) {
        self.advice.findings.push(Finding { topic, evidence, action: action.into() });
    }

    fn lacks(&mut self, what: &str) {
        self.advice.thin_evidence.push(what.into());
    }
}

fn as_spark_size(size: Bytes) -> String {
    format!("{}m", size.0.div_ceil(SIZE_STEP.0) * (SIZE_STEP.0 >> 20))
}

fn in_tasks(count: u64) -> String {
    format!("{count} task{}", if count == 1 { "" } else { "s" })
}
