//! Forwards a local port to the Spark UI, through the API server.

mod stored;

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use hearth_sdk::{apps::app_name, archive::Archive, errors::explain, pods::ui_port};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt, runtime::wait::await_condition};
use tokio::net::{TcpListener, TcpStream};

use crate::{
    logs::Source,
    output::{say, warn},
    which_run::Which,
};

#[derive(clap::Args)]
pub struct Ui {
    /// The app
    #[arg(value_parser = app_name)]
    app: String,
    /// The local port; 0 picks a free one
    #[arg(short, long, default_value_t = 4040)]
    port: u16,
    /// The local address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    address: IpAddr,
    #[command(flatten)]
    which: Which,
}

impl Ui {
    pub async fn run(self, client: &Client) -> Result<()> {
        let app = &self.app;
        let source = Source { client, namespace: client.default_namespace(), app, executor: None };
        let is_past = self.which.is_past(client, app).await?;
        if is_past || !source.is_under_way().await {
            match Archive::of(client, source.namespace).await {
                Ok(archive) => {
                    let run = self.which.find(&archive, app).await?;
                    return stored::serve(archive, &run, self.listen().await?).await;
                }
                Err(error) if is_past => return Err(error),
                Err(_) => {}
            }
        }
        let driver = source.await_pod().await?;
        let runs = |pod: &Pod| pod.uid() == driver.uid() && source.is_running(pod);
        ensure!(runs(&driver), "the driver of {app} has ended, and its UI with it");
        let remote = ui_port(&driver)?;

        let listener = self.listen().await?;
        say(format!("The Spark UI of {app} is at http://{}/ until you press Ctrl-C", listener.local_addr()?))?;
        let (name, pods) = (driver.name_any(), source.pods());
        tokio::select! {
            failed = serve(&listener, &pods, &name, remote) => failed,
            Ok(_) = await_condition(pods.clone(), &name, |pod: Option<&Pod>| !pod.is_some_and(runs)) => {
                say(format!("The driver of {app} has ended."))
            }
        }
    }

    async fn listen(&self) -> Result<TcpListener> {
        let listener = TcpListener::bind(SocketAddr::new(self.address, self.port)).await;
        listener.with_context(|| format!("cannot listen on port {}; choose another with --port", self.port))
    }
}

async fn serve(listener: &TcpListener, pods: &Api<Pod>, pod: &str, port: u16) -> Result<()> {
    loop {
        let forwarding = forward(listener.accept().await?.0, pods.clone(), pod.to_owned(), port);
        tokio::spawn(async {
            forwarding.await.map_err(|error| warn(format!("cannot reach the UI: {}", explain(&error))))
        });
    }
}

async fn forward(mut browser: TcpStream, pods: Api<Pod>, pod: String, port: u16) -> Result<()> {
    let mut tunnel = pods.portforward(&pod, &[port]).await.context("forwarding needs the role edit")?;
    // Errors are ignored, because a browser may close a connection at any time.
    _ = tokio::io::copy_bidirectional(&mut browser, &mut tunnel.take_stream(port).context("the tunnel has no stream")?)
        .await;
    let failure = tunnel.take_error(port).and_then(FutureExt::now_or_never).flatten();
    tunnel.abort();
    failure.map_or(Ok(()), |failure| Err(anyhow::Error::msg(failure)))
}
