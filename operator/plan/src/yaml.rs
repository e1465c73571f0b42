//! YAML, read as kubectl reads it. The one place that knows which parser does that.

use serde_json::Value;

/// One document, as JSON.
pub fn parse(text: &str) -> Result<Value, String> {
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| explain(&error))
}

/// Every document of a file that is not empty, as JSON.
pub fn parse_all(text: &str) -> Result<Vec<Value>, String> {
    serde_saphyr::from_multiple_with_options(text, options()).map_err(|error| explain(&error))
}

/// Without the parser's advice to programmers.
fn explain(error: &serde_saphyr::Error) -> String {
    error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
}

fn options() -> serde_saphyr::Options {
    // Kubernetes reads `defaultMode: 0644` as octal. A snippet of the text would not fit in a status line.
    serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false }
}

/// One document.
pub fn write(value: &impl serde::Serialize) -> String {
    serde_saphyr::to_string(value).expect("Hearth's types have only text keys")
}
