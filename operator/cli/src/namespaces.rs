//! The list of namespaces that a tenant serves.

use anyhow::{Context, Result, bail};
use hearth_crds::{
    names::{HAND_SETTINGS, HELM_SETTINGS, TENANT},
    tenant::{Listed, STATUS_KEY, STATUS_MAP, TenantStatus},
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::json;

use crate::{
    cluster::{explain, namespace_name},
    grant::Grant,
    output::{Output, say, table_under, warn},
    settings_text,
};

#[derive(clap::Subcommand)]
pub enum Namespaces {
    /// Shows each listed namespace, with its state and what would mend it
    List(Output),
    /// Lists namespaces, and grants those of which you are an admin
    Add {
        #[arg(value_name = "NAMESPACE", required = true, value_delimiter = ',', value_parser = namespace_name)]
        names: Vec<String>,
    },
    /// Takes namespaces off the list; their grants stay, and their jobs keep running
    Remove {
        #[arg(value_name = "NAMESPACE", required = true, value_delimiter = ',', value_parser = namespace_name)]
        names: Vec<String>,
    },
}

impl Namespaces {
    /// The tenant is the one whose home is the client's namespace.
    pub async fn run(self, client: &Client) -> Result<()> {
        let home = client.default_namespace();
        match self {
            Self::List(output) => list(client, output).await?,
            Self::Add { names } => {
                edit(client, |listed| {
                    if let Listed::Only(listed) = listed {
                        listed.extend(names.iter().cloned());
                    }
                    Ok(())
                })
                .await?;
                for target in names {
                    match (Grant { target: target.clone(), tenant: home.into(), force: false }).write(client).await {
                        Ok(()) => say(format!("{target} is listed and granted."))?,
                        Err(error) => say(format!(
                            "{target} is listed, but you could not grant it: {}\nUnless it is granted already, its admin can run: kubectl hearth grant {target} --tenant {home}",
                            explain(&error)
                        ))?,
                    }
                }
            }
            Self::Remove { names } => {
                edit(client, |listed| {
                    let Listed::Only(listed) = listed else {
                        bail!(
                            "the tenant serves every namespace that is granted to it; run: kubectl hearth revoke {}",
                            names[0]
                        );
                    };
                    listed.retain(|name| !names.contains(name));
                    Ok(())
                })
                .await?;
                for name in names {
                    say(format!(
                        "{name} is not listed any more. To end its grant too, run: kubectl hearth revoke {name}"
                    ))?;
                }
            }
        }
        Ok(())
    }
}

async fn read(client: &Client, name: &str) -> Result<ConfigMap> {
    let map = Api::<ConfigMap>::default_namespaced(client.clone()).get_opt(name).await?;
    map.with_context(|| format!("there is no tenant in {}; name its home with -n", client.default_namespace()))
}

async fn list(client: &Client, output: Output) -> Result<()> {
    let text = read(client, STATUS_MAP).await?.data.unwrap_or_default().remove(STATUS_KEY);
    let status: TenantStatus = serde_saphyr::from_str(&text.context("the tenant's operator has not started yet")?)?;
    let rows = status
        .namespaces
        .iter()
        .map(|(name, it)| [name.clone(), format!("{:?}", it.state), it.message.clone().unwrap_or_default()]);
    output.print(&status, || table_under(["NAMESPACE", "STATE", "MESSAGE"], rows))?;
    let held = status.settings.restart_needed.iter().map(|name| format!("{name} counts from the next restart"));
    let error = status.settings.error.map(|error| format!("the latest settings are not in force: {error}"));
    error.into_iter().chain(held).chain(status.warnings).for_each(warn);
    Ok(())
}

/// Changes the list in force, and writes it to the hand-edited key. An edit by somebody else is never overwritten.
async fn edit(client: &Client, change: impl Fn(&mut Listed) -> Result<()>) -> Result<()> {
    loop {
        let map = read(client, TENANT).await?;
        let text = |key: &str| map.data.as_ref().and_then(|data| data.get(key)).map_or("", String::as_str);
        let listed = |key| {
            settings_text::listed(text(key))
                .with_context(|| format!("mend the key {key} of the ConfigMap {TENANT} first"))
        };
        let before = listed(HAND_SETTINGS)?.or(listed(HELM_SETTINGS)?);
        let before = before.unwrap_or_else(|| Listed::Only([client.default_namespace().into()].into()));
        let mut after = before.clone();
        change(&mut after)?;
        let Listed::Only(names) = &after else { return Ok(()) };
        if after == before {
            return Ok(());
        }
        let data = json!({HAND_SETTINGS: settings_text::with_namespaces(text(HAND_SETTINGS), names)?});
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": map.metadata.resource_version}, "data": data}));
        match Api::<ConfigMap>::default_namespaced(client.clone()).patch(TENANT, &PatchParams::default(), &patch).await
        {
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            written => return Ok(written.map(drop)?),
        }
    }
}
