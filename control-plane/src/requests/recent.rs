//! The latest changes, for a person's overview.

use super::{Request, Requests};
use crate::{
    access::Caller,
    store::{StoreError, sql},
};

impl Requests {
    /// Up to `limit` changes that no longer wait, on agents that the caller reaches, newest first.
    pub async fn recent(&self, caller: &Caller, limit: usize) -> Result<Vec<Request>, StoreError> {
        let select = "SELECT * FROM requests WHERE phase <> 'pending' AND rollout_id IS NULL
            ORDER BY created_at DESC LIMIT 500";
        let mut recent = Vec::new();
        for request in self.store.all::<Request>(sql!(select)).await? {
            if recent.len() < limit && request.is_change() && self.reaches(caller, &request).await?
            {
                recent.push(request);
            }
        }
        Ok(recent)
    }
}
