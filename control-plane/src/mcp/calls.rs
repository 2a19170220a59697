//! The calls in progress, so that `notifications/cancelled` can find one.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rmcp::model::RequestId;
use tokio::sync::Notify;

use crate::access::TokenId;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallKey {
    pub token: TokenId,
    pub address: IpAddr,
    pub id: RequestId,
}

#[derive(Debug, Default)]
pub struct Calls(Mutex<HashMap<CallKey, Vec<Arc<Notify>>>>);

struct Listed<'a>(&'a Calls, CallKey, Arc<Notify>);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let mut calls = self.0.lock();
        if let Some(namesakes) = calls.get_mut(&self.1) {
            namesakes.retain(|other| !Arc::ptr_eq(other, &self.2));
            if namesakes.is_empty() {
                calls.remove(&self.1);
            }
        }
    }
}

impl Calls {
    fn lock(&self) -> MutexGuard<'_, HashMap<CallKey, Vec<Arc<Notify>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lists a call for as long as this is awaited, and returns when it is cancelled.
    pub async fn cancellation(&self, key: CallKey) {
        let listed = Listed(self, key.clone(), Arc::default());
        self.lock().entry(key).or_default().push(Arc::clone(&listed.2));
        listed.2.notified().await;
    }

    /// Clients that share a token may use the same id. Then it is unknown which is meant, and
    /// neither is cancelled.
    pub fn cancel(&self, key: &CallKey) {
        if let Some([only]) = self.lock().get(key).map(Vec::as_slice) {
            only.notify_one();
        }
    }
}
