//! How far each host has got, for a progress bar or a page.

use flowlink_proto::{AgentId, Refusal, RequestId, Status};
use serde::{Deserialize, Serialize};

use super::{Rollouts, course::Turn};
use crate::{
    access::Caller,
    requests::{Part, Request},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostState {
    Done,
    Failed,
    Refused,
    Running,
    /// Its turn has yet to come.
    Waiting,
    /// The request ended before its turn.
    NotStarted,
    Offline,
    /// It is connected, and did not answer in time.
    Slow,
}

impl HostState {
    pub(super) fn of(status: Status) -> Self {
        match status {
            Status::Done => Self::Done,
            Status::Running => Self::Running,
            _ => Self::Failed,
        }
    }

    pub(super) fn of_turn(turn: Turn, whole: Status) -> Self {
        match turn {
            Turn::Waiting if whole.is_open() => Self::Waiting,
            Turn::Waiting | Turn::Spared => Self::NotStarted,
            Turn::Running | Turn::Away => Self::Running,
            Turn::Done => Self::Done,
            Turn::Failed => Self::Failed,
            Turn::Missed => Self::Offline,
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Refused => "refused",
            Self::Running => "still running",
            Self::Waiting => "waiting",
            Self::NotStarted => "not started",
            Self::Offline => "offline",
            Self::Slow => "too slow to answer",
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Progress {
    pub request_id: RequestId,
    pub status: Status,
    pub batch: usize,
    pub max_failures: usize,
    /// Who or what stopped it.
    pub note: Option<String>,
    /// The hosts that change, by name, and then the others.
    pub hosts: Vec<HostProgress>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HostProgress {
    pub agent_id: AgentId,
    pub state: HostState,
    /// The request that is its part, once it has been started.
    pub request_id: Option<RequestId>,
}

impl Rollouts {
    pub async fn progress(&self, caller: &Caller, whole: &Request) -> Result<Progress, Refusal> {
        let (id, status) = (&whole.id, whole.status());
        let (course, survey) = (self.load(id).await?.course, self.load_survey(id).await?);
        let changing = survey.bindings.into_keys().zip(course.turns).map(|(agent_id, turn)| {
            let is_started = turn.is_busy() || matches!(turn, Turn::Done | Turn::Failed);
            let request_id = is_started.then(|| Part::id(id, &agent_id));
            HostProgress { agent_id, state: HostState::of_turn(turn, status), request_id }
        });
        let others = survey.results.into_iter().flat_map(|group| {
            let state = group.shared.state();
            group.hosts.into_iter().map(move |agent_id| HostProgress {
                agent_id,
                state,
                request_id: None,
            })
        });
        let mut hosts: Vec<_> = changing.chain(others).collect();
        if let Some(reach) = self.requests.reach_of(caller).await? {
            hosts.retain(|host| reach.contains(&host.agent_id));
        }
        Ok(Progress {
            request_id: id.clone(),
            status,
            batch: course.batch,
            max_failures: course.max_failures,
            note: whole.note.clone(),
            hosts,
        })
    }
}
