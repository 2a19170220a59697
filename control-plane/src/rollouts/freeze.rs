//! The emergency stop: makes hosts read-only, now or when they return, and stops what has not started.

use std::collections::HashSet;

use flowlink_proto::{
    AgentId, Refusal, RefusalKind, RequestId,
    settings::Setting,
    wire::{Call, Op},
};
use futures_util::future::try_join_all;

use super::{Group, HostResult, Rollouts, list_hosts, results::Grouping};
use crate::{
    access::{Caller, Selector},
    audit::{Commit, Entry, Event, SYSTEM},
    requests::{Phase, Request},
    store::{StoreError, sql},
};

#[derive(Debug)]
pub struct Freeze {
    /// What each host said.
    pub groups: Vec<Group>,
    /// The requests that waited for approval, and the rollouts that were under way.
    pub voided: Vec<Request>,
    /// The changes that have started, or may have. They are left to finish.
    pub running: Vec<Request>,
}

impl Rollouts {
    /// Sets `read_only` on the selected hosts or, if not `frozen`, clears it.
    pub async fn freeze(
        &self,
        caller: &Caller,
        selector: &Selector,
        frozen: bool,
    ) -> Result<Freeze, Refusal> {
        let hosts = self.select(caller, Some(selector)).await?;
        let event = if frozen { Event::Frozen } else { Event::FreezeLifted };
        let entry = Entry::new(caller.name(), event).fact("hosts", list_hosts(&hosts));
        let upsert = "INSERT INTO freezes SELECT id, $2, 1 FROM agents WHERE id = $1
            ON CONFLICT (agent_id) DO UPDATE SET frozen = $2, owed = 1";
        let rows = hosts.iter().map(|host| sql!(upsert, host, frozen));
        if !self.requests.ledger.commit(Commit::recorded(entry, rows)).await? {
            let message = "An agent was deregistered meanwhile, and nothing was done";
            return Err(Refusal::new(RefusalKind::Conflict, message).next("Run it again."));
        }
        let (mut voided, mut running) = (Vec::new(), Vec::new());
        if frozen {
            voided = self.open_on(&hosts).await?;
            voided.retain(|it| matches!(it.phase, Phase::Pending | Phase::Approved));
            let why = format!("{} ran `flowlink freeze`.", caller.name());
            try_join_all(voided.iter().map(|it| self.requests.void(it.clone(), &why))).await?;
            voided.retain(|it| it.is_for_many() || it.phase == Phase::Pending);
        }
        let results =
            try_join_all(hosts.iter().map(|host| self.deliver(host, frozen, caller.name())))
                .await?;
        if frozen {
            running = self.open_on(&hosts).await?;
            running.retain(|it| !it.is_for_many());
        }
        // A rollout that also has other hosts is stopped, and is not a limited token's to see.
        if let Some(reach) = self.requests.reach_of(caller).await? {
            for request in std::mem::take(&mut voided) {
                if self.requests.hosts_of(&request).await?.iter().all(|it| reach.contains(it)) {
                    voided.push(request);
                }
            }
        }
        let mut groups = Grouping::new();
        hosts.into_iter().zip(results).for_each(|(host, result)| groups.add([host], result));
        Ok(Freeze { groups: groups.finish(), voided, running })
    }

    /// The open changes that touch any of these hosts.
    async fn open_on(&self, hosts: &[AgentId]) -> Result<Vec<Request>, StoreError> {
        let (hosts, mut open): (HashSet<_>, _) = (hosts.iter().collect(), Vec::new());
        let select = sql!("SELECT * FROM requests WHERE active = 1 ORDER BY created_at");
        for request in self.requests.store.all::<Request>(select).await? {
            if request.is_change()
                && request.status().is_open()
                && self.requests.hosts_of(&request).await?.iter().any(|it| hosts.contains(it))
            {
                open.push(request);
            }
        }
        Ok(open)
    }

    pub(super) async fn deliver_freezes(&self) -> Result<(), StoreError> {
        let select = sql!("SELECT agent_id, frozen FROM freezes WHERE owed = 1");
        let mut due = Vec::new();
        for (host, frozen) in self.requests.store.all::<(String, i64)>(select).await? {
            if let Ok(host) = host.parse::<AgentId>()
                && self.requests.fleet.is_here(&host).await
            {
                due.push((host, frozen == 1));
            }
        }
        try_join_all(due.iter().map(|(host, frozen)| self.deliver(host, *frozen, SYSTEM)))
            .await
            .map(drop)
    }

    async fn deliver(
        &self,
        host: &AgentId,
        frozen: bool,
        actor: &str,
    ) -> Result<HostResult, StoreError> {
        let op = Op::Configure(Setting::ReadOnly(frozen));
        let call = Call { request_id: RequestId::random(), caller: actor.to_owned(), op };
        let result = self.ask(host, &call).await;
        let is_final = match &result {
            HostResult::Refused(refusal) => refusal.kind == RefusalKind::HostSetting,
            other => matches!(other, HostResult::Text(_)),
        };
        if is_final {
            // If the opposite was ordered meanwhile, this may have overtaken it, so it is owed again.
            let update = "UPDATE freezes SET owed = CASE WHEN frozen = $2 THEN 0 ELSE 1 END
                WHERE agent_id = $1";
            self.requests.ledger.commit(Commit::routine([sql!(update, host, frozen)])).await?;
        }
        Ok(result)
    }
}
