//! Finds the cluster as kubectl does.

use std::path::PathBuf;

use anyhow::{Context, Result};
use hearth_crds::names::is_dns_label;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

#[derive(clap::Args)]
pub struct Options {
    /// The namespace to work in, in place of the context's
    #[arg(short, long, global = true, value_parser = namespace_name)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true)]
    kubeconfig: Option<PathBuf>,
}

impl Options {
    /// A client whose default namespace is the one to work in.
    pub async fn connect(self) -> Result<Client> {
        let chosen = KubeConfigOptions { context: self.context, ..Default::default() };
        let mut config = match self.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &chosen).await?,
            None if chosen.context.is_some() => Config::from_kubeconfig(&chosen).await?,
            None => Config::infer().await.context("cannot find a cluster; set KUBECONFIG")?,
        };
        config.default_namespace = self.namespace.unwrap_or(config.default_namespace);
        Ok(config.try_into()?)
    }
}

pub fn namespace_name(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.into()).ok_or("a namespace's name has only lower-case letters, digits and '-'")
}

/// What the API server said, without the debugging detail that kube adds to it.
pub fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!(status.message),
        other => other.into(),
    }
}
