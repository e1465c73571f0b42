use std::fs;

use serde_json::Value;

use crate::state;

/// One request of a tenant's operator, from the API server's audit log.
#[derive(Debug)]
pub struct OperatorRequest {
    pub home: String,
    /// Whether it came from history, which has the same ServiceAccount.
    pub is_of_history: bool,
    pub verb: String,
    pub uri: String,
    pub resource: Option<String>,
    pub namespace: Option<String>,
}

/// Every request that any tenant's operator has made. A watch counts once, when it opens.
pub fn operator_requests() -> Vec<OperatorRequest> {
    let request = |line: &str| {
        let entry: Value = serde_json::from_str(line).ok()?;
        let text = |pointer: &str| entry.pointer(pointer)?.as_str().map(String::from);
        let home =
            text("/user/username")?.strip_prefix("system:serviceaccount:")?.strip_suffix(":hearth-operator")?.into();
        let closes_a_watch = entry["verb"] == "watch" && entry["stage"] == "ResponseComplete";
        let (resource, namespace) = (text("/objectRef/resource"), text("/objectRef/namespace"));
        (!closes_a_watch).then_some(OperatorRequest {
            home,
            is_of_history: text("/userAgent").is_some_and(|agent| agent.starts_with("hearth-history/")),
            verb: text("/verb")?,
            uri: text("/requestURI")?,
            resource,
            namespace,
        })
    };
    let log = fs::read_to_string(state("log/audit.log")).unwrap();
    log.lines().filter(|line| line.contains(":hearth-operator\"")).filter_map(request).collect()
}
