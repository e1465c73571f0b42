//! The cause of a failure, in one line.

use hearth_crds::{application::SparkApplicationStatus, conditions::ConditionType};

const LONGEST_CAUSE: usize = 300;

/// The part of an app's error message that is about its driver.
pub fn driver_error(status: &SparkApplicationStatus) -> Option<&str> {
    let of_executors = status.get(ConditionType::ExecutorsFailed).map_or("", |it| &it.message);
    status.error_message().map(|whole| whole.strip_suffix(of_executors).unwrap_or(whole))
}

/// The first line of a message says how the driver ended, and the last is usually the exception.
pub fn in_one_line(message: &str) -> String {
    let mut lines = message.lines().map(str::trim);
    let ends: Vec<_> = [lines.next(), lines.next_back()].into_iter().flatten().collect();
    let cause = ends.join(": ");
    cause[..cause.floor_char_boundary(LONGEST_CAUSE)].into()
}

/// Such a line without the start that most failures have in common, if more follows.
pub fn gist(cause: &str) -> &str {
    let rest = cause.strip_prefix("driver container failed with ExitCode: ").and_then(|it| it.split_once("Reason: "));
    rest.and_then(|(_, rest)| rest.split_once(": ")).map_or(cause, |(_, gist)| gist)
}
