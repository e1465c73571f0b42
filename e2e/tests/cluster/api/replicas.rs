use hearth_e2e::{Process, Tenant, eventually};
use serde_json::json;

async fn leads(replica: &Process) -> bool {
    replica.metrics().await["hearth_leader"] > 0.0
}

#[tokio::test]
async fn a_standby_takes_over_from_a_leader_that_stops() {
    // The lease outlasts the test, so only a handover can free it.
    let (tenant, mut leader) = Tenant::serving("--set leaderElection.leaseSeconds=600").await;
    let standby = tenant.operator().await;
    assert!(!leads(&standby).await);
    leader.signal("TERM").await;
    assert!(leader.exit().await.success());
    tenant.apps().start("pi", json!({})).await;
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_lease_exits_when_it_wakes() {
    let (tenant, mut leader) = Tenant::serving("--set leaderElection.leaseSeconds=10").await;
    let standby = tenant.operator().await;
    leader.signal("STOP").await;
    eventually("the standby to lead", async || leads(&standby).await, |leads| *leads).await;
    let driver = tenant.apps().start("pi", json!({})).await;

    leader.signal("CONT").await;
    assert!(!leader.exit().await.success());
    assert!(leader.log().contains("could not renew the lease in time"), "{}", leader.log());
    assert_eq!(tenant.apps().driver("pi").await.metadata.uid, driver.metadata.uid);
}
