/// Something wrong with one field of an app. As an error it refuses the app; otherwise it is a warning.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Finding {
    /// The field's path, such as `spec.driver.memory`.
    pub field: String,
    /// What is wrong, and how to mend it.
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Finding>;

impl Finding {
    /// A finding about `field`.
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

/// Returns a refusal of `$field` with a formatted message.
macro_rules! refuse {
    ($field:expr, $($message:tt)+) => {
        return Err($crate::Finding::new($field, format!($($message)+)))
    };
}
pub(crate) use refuse;
