use hearth_e2e::{Cluster, Process, Tenant, app, eventually, get};
use serde_json::json;

#[tokio::test]
async fn an_author_follows_a_job_reads_an_executors_log_and_opens_the_ui() {
    let tenant = Tenant::install(&Cluster::connect().await, "--wait").await;
    let (home, author) = (&tenant.home, tenant.cluster.person("edit", &[&tenant.home]).await);
    let said =
        author.kubectl(&format!("hearth submit docs/examples/word-count.yaml --follow --timeout 5m -n {home}")).await;
    assert!(said.contains("Counted [('be', 2)") && said.ends_with("word-count: COMPLETED\n"), "{said}");
    assert_eq!(author.kubectl(&format!("hearth logs word-count --tail 2 -n {home}")).await.lines().count(), 2);
    author.is_refused(&format!("kubectl hearth ui word-count -n {home}"), "", "has ended, and its UI with it").await;

    let apps = tenant.apps();
    apps.create(app("long", json!({"arguments": ["1", "600"], "executor": {"instances": 1}}))).await;
    let mut ui = Process::start(&author, &format!("kubectl hearth ui long --port 0 -n {home}"));
    let executor = Process::start(&author, &format!("kubectl hearth logs long --executor 1 -f -n {home}"));
    apps.first_executor("long").await;
    executor.says("Starting executor ID 1").await;

    let line = ui.says("The Spark UI of long is at http://127.0.0.1:").await;
    let port = line.rsplit_once(':').unwrap().1.split('/').next().unwrap().parse().unwrap();
    let page = async || get(port, "/api/v1/applications").await;
    eventually("the UI", page, |(code, text)| *code == 200 && text.contains("\"long\"")).await;
    apps.remove("long").await;
    assert!(ui.exit().await.success());
}
