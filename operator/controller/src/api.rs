//! Calls to the API server. Each has a deadline, which kube's client does not give them.

use std::time::Duration;

use kube::core::Status;

const DEADLINE: Duration = Duration::from_secs(30);

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} (HTTP {})", .0.message, .0.code)]
    Refused(Box<Status>),
    #[error("cannot reach the API server: {0}")]
    Unreachable(Box<dyn std::error::Error + Send + Sync>),
    #[error("the API server did not answer in time")]
    TimedOut,
}

impl Error {
    pub fn status(&self) -> Option<&Status> {
        if let Self::Refused(status) = self { Some(status) } else { None }
    }

    pub fn has_code(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status.code == code)
    }

    /// Whether somebody else wrote first: the object has changed, or exists already.
    pub fn is_conflict(&self) -> bool {
        self.has_code(409)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Unreachable(other.into()),
        }
    }
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    call_within(DEADLINE, request).await
}

pub async fn call_within<T>(deadline: Duration, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(deadline, request).await.map_err(|_| Error::TimedOut)??)
}

/// A call for which it is no error that the object does not exist.
pub async fn call_if_present<T>(request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>> {
    match call(request).await {
        Err(error) if error.has_code(404) => Ok(None),
        other => other.map(Some),
    }
}

/// The wait after so many failures in a row. It doubles up to `longest`, and is spread so that retries do not bunch.
pub fn back_off(failures: u32, longest: Duration) -> Duration {
    let wait = Duration::from_millis(100).saturating_mul(2u32.saturating_pow(failures)).min(longest);
    wait.mul_f64(0.75 + fastrand::f64() / 4.0)
}
