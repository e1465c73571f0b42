//! The watches of one namespace.

use std::sync::Arc;

use futures::{
    StreamExt,
    future::OptionFuture,
    stream::{BoxStream, SelectAll, select_all},
};
use hearth_crds::{
    application::SparkApplication, connect::SparkConnect, names::label, scheduled::ScheduledSparkApplication,
};
use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{LimitRange, ResourceQuota, Service},
};
use kube::runtime::watcher::Config;

use super::{Store, store::News, table::Table};
use crate::{
    api,
    application::RawPod,
    context::Context,
    stored::Raw,
    watch::{self, Change, Watched},
};

/// The error comes with the news that a watch is broken.
type Report = (News, Option<api::Error>);
type Watch = BoxStream<'static, Box<Report>>;

pub struct Watches {
    source: Source,
    always: SelectAll<Watch>,
    fronts: Option<Watch>,
    others: Option<Watch>,
}

struct Source {
    context: Arc<Context>,
    namespace: Arc<str>,
}

impl Watches {
    pub fn open(context: Arc<Context>, namespace: Arc<str>) -> Self {
        let source = Source { context, namespace };
        let always = select_all([
            source.watch::<Raw<SparkApplication>, _>(Config::default(), News::Apps),
            source.watch::<RawPod, _>(Config::default().labels(&format!("{}=true", label::LAUNCHED)), News::Pods),
            source.watch::<Raw<ScheduledSparkApplication>, _>(Config::default(), News::Schedules),
            source.watch::<Raw<SparkConnect>, _>(Config::default(), News::Connects),
            source.watch::<ResourceQuota, _>(Config::default(), News::Quotas),
            source.watch::<LimitRange, _>(Config::default(), News::Ranges),
        ]);
        Self { source, always, fronts: None, others: None }
    }

    pub async fn next(&mut self) -> Report {
        let [fronts, others] =
            [&mut self.fronts, &mut self.others].map(|it| OptionFuture::from(it.as_mut().map(StreamExt::next)));
        tokio::select! {
            Some(report) = self.always.next() => *report,
            Some(Some(report)) = fronts => *report,
            Some(Some(report)) = others => *report,
        }
    }

    /// Opens and closes the two that are needed only sometimes. Returns whether all that are open are whole.
    pub fn fit(&mut self, store: &mut Store, has_queue: bool) -> bool {
        let (has_servers, has_quota) = (store.connects.all().next().is_some(), store.quotas.all().next().is_some());
        let fronts = || self.source.watch::<Service, _>(Config::default().labels(label::CONNECT_NAME), News::Fronts);
        let others = || {
            let foreign = Config::default().labels(&format!("{}!=true", label::LAUNCHED));
            self.source.watch::<RawPod, _>(foreign.fields("status.phase!=Succeeded,status.phase!=Failed"), News::Others)
        };
        fit(&mut self.fronts, &mut store.fronts, has_servers.then_some(fronts));
        fit(&mut self.others, &mut store.others, (has_queue && has_quota).then_some(others));
        store.is_synced() && store.fronts.seen.is_some() && store.others.seen.is_some()
    }
}

/// The table of a watch that is closed is empty, and counts as whole.
fn fit<T>(watch: &mut Option<Watch>, table: &mut Table<T>, open: Option<impl FnOnce() -> Watch>) {
    if watch.is_some() != open.is_some() {
        *table = Table::default();
        *watch = open.map(|open| open());
    }
    if watch.is_none() {
        table.seen = Some(0);
    }
}

impl Source {
    fn watch<K, T>(&self, config: Config, news: fn(Option<Change<T>>) -> News) -> Watch
    where
        K: Watched<Scope = NamespaceResourceScope>,
        T: From<K> + Send + 'static,
    {
        let report = move |change: api::Result<_>| match change {
            Ok(change) => Box::new((news(Some(change)), None)),
            Err(error) => Box::new((news(None), Some(error))),
        };
        watch::all(self.context.api::<K>(&self.namespace), config).map(report).boxed()
    }
}
