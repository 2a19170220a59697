//! What a control plane does only as one of several replicas.

use std::{pin::pin, sync::Arc, time::Duration};

use flowlink_proto::Secret;
use futures_util::StreamExt;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{Plane, note};
use crate::bus::{News, Roster};

/// How soon a replica finds a change of access for itself, if no news of it comes.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Where the replicas meet.
#[derive(Debug)]
pub struct Shared {
    pub database_url: Secret,
    pub nats_url: Secret,
}

impl Plane {
    /// Joins the other replicas, if any. Gives the work that this takes, to run until it is dropped.
    pub async fn take_part(self: &Arc<Self>) -> anyhow::Result<impl Future<Output = ()> + use<>> {
        let work = match self.bus.clone() {
            Some(bus) => {
                let (plane, fleet) = (Arc::clone(self), Arc::clone(&self.fleet));
                let answer = move |question| {
                    let fleet = Arc::clone(&fleet);
                    async move { fleet.answer(question).await }
                };
                let (answering, news) = (bus.answer(answer).await?, bus.news().await?);
                let mut roster =
                    Roster::new(self.store.clone(), self.ledger.clone(), bus.me.clone());
                roster.beat().await?;
                Some(async move {
                    let access_changed = Notify::new();
                    let listen = async {
                        let mut news = pin!(news);
                        while let Some(news) = news.next().await {
                            match news {
                                News::Request(id) => plane.requests.wake(id),
                                News::Access => access_changed.notify_one(),
                            }
                        }
                    };
                    let look = async {
                        loop {
                            let _ = timeout(LOOK_EVERY, access_changed.notified()).await;
                            note("look for revoked tokens", plane.tokens.drop_revoked().await);
                            note("check the agents' places", plane.fleet.reconcile(&bus).await);
                        }
                    };
                    let beat = async {
                        while plane
                            .stopping
                            .run_until_cancelled(sleep(Roster::BEAT))
                            .await
                            .is_some()
                        {
                            note("show that this replica is alive", roster.beat().await);
                        }
                    };
                    tokio::join!(answering, listen, look, beat);
                })
            }
            None => None,
        };
        Ok(async {
            if let Some(work) = work {
                work.await;
            }
        })
    }
}
