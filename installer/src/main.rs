//! Installs and keeps the cluster-scoped part of Hearth.

mod install;
mod objects;
mod roles;

use anyhow::Context;
use clap::Parser;
use kube::Client;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Installs or upgrades the CRDs and the ClusterRoles, and waits until they are ready
    Install(install::Options),
    /// Prints the name of the image that this release uses by default
    Image,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let client = async || Client::try_default().await.context("cannot find a cluster; set KUBECONFIG");
    match Command::parse() {
        Command::Install(options) => install::install(&client().await?, options).await?,
        Command::Image => println!("{}", hearth_crds::names::IMAGE),
    }
    Ok(())
}
