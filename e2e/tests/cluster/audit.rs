use hearth_e2e::{OperatorRequest, operator_requests};

#[test]
fn no_operator_made_a_cluster_scoped_request_or_read_a_secret_outside_its_home() {
    let requests = operator_requests();
    let is = |request: &OperatorRequest, resource: &str| request.resource.as_deref() == Some(resource);
    assert!(requests.iter().any(|it| is(it, "secrets")), "the log is not the operators'");
    assert!(
        requests.iter().any(|it| is(it, "pods") && it.namespace.as_ref() != Some(&it.home)),
        "no tenant left its home"
    );

    for request in &requests {
        assert!(request.namespace.is_some(), "{request:?}");
        // History reads a served Namespace for its UID, which that namespace's grant allows.
        assert!(!is(request, "namespaces") || request.is_of_history && request.verb == "get", "{request:?}");
        assert!(!is(request, "secrets") || request.namespace.as_ref() == Some(&request.home), "{request:?}");
    }
    println!("{} requests were checked", requests.len());
}
