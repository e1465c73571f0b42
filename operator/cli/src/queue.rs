//! The room and the queue of a namespace, worked out as the operator does from what the caller can read.

use anyhow::Result;
use hearth_crds::{amount::Amount, connect::SparkConnect, names::label};
use hearth_plan::quota::{Demand, Lack, Limit, Room, Taken, pod_charge, rank};
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Pod, ResourceQuota},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{Api, Client, ResourceExt, api::ListParams};
use serde::Serialize;

use crate::{
    apps::{self, App},
    output::{Output, between, say, table_under},
};

#[derive(clap::Args)]
pub struct Queue {
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    room: Vec<Line>,
    waiting: Vec<Waiter>,
}

#[derive(Serialize)]
struct Line {
    quota: String,
    resource: String,
    limit: Amount,
    used: Amount,
    reserved: Amount,
    free: Amount,
}

#[derive(Serialize)]
struct Waiter {
    /// An app that later ones pass has none.
    place: Option<u32>,
    name: String,
    priority: i32,
    since: Option<Time>,
    why: String,
}

impl Queue {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (all, alive) =
            (ListParams::default(), ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed"));
        let quotas = Api::<ResourceQuota>::default_namespaced(client.clone()).list(&all).await?;
        let apps = apps::list(&apps::api(client, client.default_namespace()), &all).await?;
        let mut pods = Api::<Pod>::default_namespaced(client.clone()).list(&alive).await?.items;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());

        let room = room(&quotas.items, &pods, &apps);
        let report = Report { room: resources(&room), waiting: waiters(room, &apps) };
        self.output.print(&report, || report.print(client.default_namespace()))
    }
}

fn room(quotas: &[ResourceQuota], pods: &[Pod], apps: &[App]) -> Room {
    let mut room = Room::new(quotas.iter().flat_map(Limit::all_of));
    for (pod, spec) in pods.iter().filter_map(|pod| Some((pod, pod.spec.as_ref()?))) {
        let has = |label| pod.labels().contains_key(label);
        room.count(&pod_charge(spec), 1, has(label::LAUNCHED) && !has(label::CONNECT_NAME));
    }
    for (app, charge) in apps.iter().filter_map(|app| Some((app, app.status.reservation()?))) {
        let of_run =
            || pods.iter().filter(|pod| pod.labels().get(label::SUBMISSION_ID) == app.status.submission_id.as_ref());
        let count =
            |role| of_run().filter(|pod| pod.labels().get(label::SPARK_ROLE).is_some_and(|it| it == role)).count();
        let taken = Taken {
            driver: count("driver") > 0,
            equipment: true,
            exposure: app.status.hearth.as_ref().is_some_and(|own| own.awaits_exposure.is_none()),
            executors: count("executor").try_into().unwrap_or(u32::MAX),
        };
        room.reserve(Demand { charge, taken, is_server: is_server(app) });
    }
    room
}

fn is_server(app: &App) -> bool {
    app.object.owner_references().iter().any(|owner| owner.kind == SparkConnect::KIND)
}

fn resources(room: &Room) -> Vec<Line> {
    let resources = room.lines().iter().map(|line| Line {
        quota: line.limit.quota.clone().unwrap_or_default(),
        resource: line.limit.resource.clone(),
        limit: line.limit.hard,
        used: line.used(),
        reserved: line.reserved,
        free: line.free(),
    });
    resources.collect()
}

fn waiters(mut room: Room, apps: &[App]) -> Vec<Waiter> {
    let in_line = apps.iter().filter_map(|app| {
        let own = app.status.hearth.as_ref()?;
        let priority = app.object.data["spec"]["hearth"]["priority"].as_i64().and_then(|it| it.try_into().ok());
        Some((app, priority, own.queued.as_ref()?, own.charge.as_deref()?))
    });
    let (mut in_line, mut places) = (in_line.collect::<Vec<_>>(), 1..);
    in_line.sort_by_key(|(_, priority, queued, _)| rank(*priority, queued));
    let waiters = in_line.into_iter().map(|(app, priority, queued, charge)| {
        let shortfall = room.offer(Demand { is_server: is_server(app), ..Demand::whole(charge) }).err();
        let is_passed = shortfall.as_ref().is_some_and(|it| !matches!(it.lack, Lack::Full(_)));
        // What the quotas have room for waits for the tenant's own cap, which only its status can tell of.
        let why = shortfall.map(|it| it.to_string()).or_else(|| app.trouble().map(|why| why.message.clone()));
        Waiter {
            place: (!is_passed).then(|| places.next()).flatten(),
            name: app.name(),
            priority: priority.unwrap_or(0),
            since: queued.since.clone(),
            why: why.unwrap_or_default(),
        }
    });
    waiters.collect()
}

impl Report {
    fn print(&self, namespace: &str) -> Result<()> {
        if self.room.is_empty() {
            say(format!("{namespace} has no ResourceQuota."))?;
        } else {
            let row = |it: &Line| {
                let [limit, used, reserved, free] =
                    [it.limit, it.used, it.reserved, it.free].map(|amount| amount.to_string());
                [it.quota.clone(), it.resource.clone(), limit, used, reserved, free]
            };
            table_under(["QUOTA", "RESOURCE", "LIMIT", "USED", "RESERVED", "FREE"], self.room.iter().map(row))?;
        }
        say("")?;
        if self.waiting.is_empty() {
            return say("No app waits.");
        }
        let row = |it: &Waiter| {
            let waited = it.since.as_ref().map_or("-".into(), |since| between(since.0, Timestamp::now()));
            [
                it.place.map_or("-".into(), |it| it.to_string()),
                it.name.clone(),
                it.priority.to_string(),
                waited,
                it.why.clone(),
            ]
        };
        table_under(["PLACE", "NAME", "PRIORITY", "WAITED", "WHY"], self.waiting.iter().map(row))
    }
}
