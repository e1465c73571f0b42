/// The part of Spark's version that decides how its pods look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SparkVersion(pub u32, pub u32);

impl SparkVersion {
    /// Reads `4.0.4`, `v3.5`, `4` or a vendor's `3.5.1-amzn-0`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().trim_start_matches('v').split(['.', '-', '+']).map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next().unwrap_or(Ok(0)).ok()?))
    }
}
