//! Scenarios on the local cluster, in one program so that there is one to link. `make test` runs them.

#![expect(clippy::unwrap_used)]

/// On a real API server with no node, where the test plays the kubelet.
mod api {
    mod applications;
    mod rights;
}

/// Real Spark on a real node, with the operator in a pod.
mod spark {
    mod jobs;
}
