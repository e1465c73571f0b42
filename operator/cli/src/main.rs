//! `kubectl hearth`. It acts with the caller's own rights and no others.

mod cluster;
mod grant;
mod manifests;
mod namespaces;
mod render;
mod settings_text;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about, bin_name = "kubectl hearth")]
struct Arguments {
    #[command(flatten)]
    cluster: cluster::Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Lets a tenant serve a namespace of which you are an admin
    Grant(grant::Grant),
    /// Takes a namespace away from its tenant; its jobs keep running
    Revoke(grant::Revoke),
    /// Shows or changes which namespaces a tenant serves; -n names the tenant's home
    #[command(subcommand)]
    Namespaces(namespaces::Namespaces),
    /// Prints the objects that a manifest would become, with no cluster and no tenant's settings
    Render(render::Render),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(Arguments { cluster, command }: Arguments) -> anyhow::Result<()> {
    match command {
        Command::Render(render) => render.run(cluster.namespace.as_deref().unwrap_or("default")),
        Command::Grant(grant) => grant.run(&cluster.connect().await?).await,
        Command::Revoke(revoke) => revoke.run(&cluster.connect().await?).await,
        Command::Namespaces(namespaces) => namespaces.run(&cluster.connect().await?).await,
    }
}
