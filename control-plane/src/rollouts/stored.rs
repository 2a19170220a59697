//! A rollout's rows: what its hosts said when they were asked, and how far it has got.

use flowlink_proto::{AgentId, Refusal, RequestId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, any::AnyRow};

use super::{Rollouts, course::Course, survey::Survey};
use crate::{
    requests::Request,
    store::{Columns, Statement, sql, to_json, to_packed},
};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Rollout {
    #[serde(skip)]
    version: i64,
    /// Its turns are in the order of the survey's `bindings`.
    pub course: Course,
    /// When the latest batch was started.
    pub batch_at: Timestamp,
    pub stepped_at: Timestamp,
}

impl FromRow<'_, AnyRow> for Rollout {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self { version: row.try_get("version")?, ..Columns(row).json("course")? })
    }
}

impl Rollout {
    pub fn new(course: Course) -> Self {
        let never = Timestamp::UNIX_EPOCH;
        Self { version: 0, course, batch_at: never, stepped_at: never }
    }

    pub fn rows(&self, id: &RequestId, hosts: &[AgentId], survey: &Survey) -> Vec<Statement> {
        let insert = "INSERT INTO rollout_surveys VALUES ($1, $2, $3)";
        vec![
            sql!("INSERT INTO rollouts VALUES ($1, 0, $2)", id, to_json(self)),
            sql!(insert, id, to_json(&hosts), to_packed(survey)),
        ]
    }

    /// Changes no row if another driver has stepped, or the request has moved on, since they were read.
    pub fn swap(&self, whole: &Request) -> Statement {
        sql!(
            "UPDATE rollouts SET course = $1, version = version + 1 WHERE id = $2 AND version = $3
               AND EXISTS (SELECT 1 FROM requests WHERE requests.id = $2 AND phase = $4)",
            to_json(self),
            &whole.id,
            self.version,
            whole.phase.as_str(),
        )
    }
}

fn no_rollout(id: &RequestId) -> Refusal {
    Refusal::invalid(format!("Request {id} is not for many hosts"))
}

impl Rollouts {
    pub(super) async fn load(&self, id: &RequestId) -> Result<Rollout, Refusal> {
        let select = sql!("SELECT version, course FROM rollouts WHERE id = $1", id);
        self.requests.store.first(select).await?.ok_or_else(|| no_rollout(id))
    }

    pub(super) async fn load_survey(&self, id: &RequestId) -> Result<Survey, Refusal> {
        let select = sql!("SELECT content FROM rollout_surveys WHERE id = $1", id);
        self.requests.load_content(select).await?.ok_or_else(|| no_rollout(id))
    }
}
