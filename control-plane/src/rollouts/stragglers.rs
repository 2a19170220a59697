//! Follows the hosts whose look has outlasted the call that started it.

use std::time::Duration;

use flowlink_proto::{
    AgentId, Refusal,
    wire::{Call, Op, Reply},
};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    HostResult, HostState, Rollouts, SLOW, results::Grouping, stored::Rollout, survey::Survey,
};
use crate::{
    audit::Commit,
    fleet::unexpected,
    requests::{Phase, Request, patience},
    store::{sql, to_packed},
};

impl Rollouts {
    /// Waits a second for them, or ends them if the request is cancelled, and stores what came.
    pub(super) async fn catch_up(
        &self,
        whole: &Request,
        rollout: &Rollout,
        mut survey: Survey,
    ) -> Result<(), Refusal> {
        let until = Instant::now() + Duration::from_secs(1);
        let ask = async |host: AgentId| {
            let patience = patience(until, survey.max_output);
            let is_cancelled = whole.phase == Phase::Cancelling;
            let op = if is_cancelled { Op::Cancel(patience) } else { Op::Wait(patience) };
            let call = Call { request_id: whole.id.clone(), caller: whole.token_name.clone(), op };
            let result = match timeout(2 * SLOW, self.requests.fleet.call(&host, call)).await {
                Ok(Ok(Reply::Outcome(outcome))) => HostResult::of_outcome(outcome),
                Ok(Ok(_)) => HostResult::Refused(unexpected(&host)),
                Ok(Err(refusal)) => HostResult::of_refusal(refusal),
                Err(_) => HostResult::Bare(HostState::Slow),
            };
            (host, result)
        };
        let (mut results, mut running) = (Grouping::new(), Vec::new());
        for group in std::mem::take(&mut survey.results) {
            match group.shared.state() {
                HostState::Running => running.extend(group.hosts),
                _ => results.add(group.hosts, group.shared),
            }
        }
        let answers = join_all(running.into_iter().map(ask)).await;
        if answers.iter().all(|(_, result)| result.state() == HostState::Running) {
            sleep_until(until).await;
            return Ok(());
        }
        for (host, result) in answers {
            results.add([host], result);
        }
        survey.results = results.finish();
        let update = "UPDATE rollout_surveys SET content = $1 WHERE id = $2";
        let statements = [rollout.swap(whole), sql!(update, to_packed(&survey), &whole.id)];
        self.requests.ledger.commit(Commit::routine(statements)).await?;
        Ok(())
    }
}
