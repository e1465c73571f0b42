use http::{Request, Response, header::AUTHORIZATION};
use http_body_util::BodyExt;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::{Person, Process, Tenant, unique};

impl Person {
    /// Starts `kubectl hearth console`, and returns its link.
    pub async fn console(&self, arguments: &str) -> (Process, String) {
        let process = Process::start(self, &format!("kubectl-hearth console {arguments}"));
        let link = process.says("http://").await.split(' ').find(|word| word.starts_with("http://")).unwrap().into();
        (process, link)
    }
}

impl Tenant {
    /// The token of somebody who has one stock role in one namespace.
    pub async fn token(&self, role: &str, namespace: &str) -> String {
        let (name, admin) = (unique(role), &self.cluster.admin);
        admin.kubectl(&format!("create serviceaccount {name} -n {namespace}")).await;
        admin
            .kubectl(&format!(
                "create rolebinding {name} -n {namespace} --serviceaccount {namespace}:{name} --clusterrole {role}"
            ))
            .await;
        admin
            .succeeds(
                &format!("kubectl auth can-i list pods -n {namespace} --as system:serviceaccount:{namespace}:{name}"),
                "",
            )
            .await;
        admin.kubectl(&format!("create token {name} -n {namespace}")).await.trim().into()
    }
}

/// Sends one request with no browser, so that it can have any headers.
pub async fn fetch(request: Request<String>) -> Response<String> {
    let (head, body) = Client::builder(TokioExecutor::new()).build_http().request(request).await.unwrap().into_parts();
    Response::from_parts(head, String::from_utf8_lossy(&body.collect().await.unwrap().to_bytes()).into())
}

/// Stands in for a login proxy after the login: it adds a token to each request, whatever its host.
pub struct LoginProxy {
    pub address: String,
    _task: JoinSet<()>,
}

impl LoginProxy {
    pub async fn to(upstream: String, token: &str) -> Self {
        let (listener, mut task) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), JoinSet::new());
        let (address, headers) = (
            listener.local_addr().unwrap().to_string(),
            format!("\r\n{AUTHORIZATION}: Bearer {token}\r\nConnection: close\r\n"),
        );
        task.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass_on(client, upstream.clone(), headers.clone()));
            }
        });
        Self { address, _task: task }
    }
}

async fn pass_on(mut client: TcpStream, upstream: String, headers: String) -> io::Result<()> {
    let mut start = Vec::new();
    while !start.windows(4).any(|it| it == b"\r\n\r\n") && client.read_buf(&mut start).await? > 0 {}
    let start = String::from_utf8_lossy(&start).replace("Connection: keep-alive\r\n", "").replacen("\r\n", &headers, 1);
    let mut server = TcpStream::connect(upstream).await?;
    server.write_all(start.as_bytes()).await?;
    io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}
