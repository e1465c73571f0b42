//! What a process uses, as Linux counts it.

use std::time::Duration;

use hearth_e2e::Process;

/// User and system time, which `/proc` gives in hundredths of a second.
pub fn cpu(process: &Process) -> Duration {
    let stat = process.proc("stat");
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    Duration::from_millis(10 * ticks.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}

pub fn resident_mib(process: &Process) -> f64 {
    let status = process.proc("status");
    let kib = status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap();
    kib.parse::<f64>().unwrap() / 1024.0
}
