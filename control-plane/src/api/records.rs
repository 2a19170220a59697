//! The audit log and the database as a whole: export, verification and backup.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::{Query, State},
    http::header::CONTENT_LENGTH,
    response::IntoResponse,
};
use flowlink_proto::{Refusal, RefusalKind};
use futures_util::TryStreamExt;
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::admit;
use crate::{
    access::Scope,
    audit::{self, Filter, Verification},
    gate::{Bearer, Refused},
    plane::Plane,
    store::to_json,
};

/// JSON Lines, oldest first.
pub async fn export(
    State(plane): State<Arc<Plane>>,
    Bearer(caller): Bearer,
    Query(filter): Query<Filter>,
) -> Result<Body, Refused> {
    admit(&plane, &caller, Scope::AuditRead, "audit export").await?;
    let batches = audit::export(plane.store.clone(), filter, 0).await?;
    let lines = |records: Vec<_>| records.iter().map(|it| to_json(it) + "\n").collect::<String>();
    Ok(Body::from_stream(batches.map_ok(lines)))
}

#[derive(Deserialize)]
pub struct VerifyQuery {
    head: Option<String>,
}

pub async fn verify(
    State(plane): State<Arc<Plane>>,
    Bearer(caller): Bearer,
    Query(query): Query<VerifyQuery>,
) -> Result<Json<Verification>, Refused> {
    admit(&plane, &caller, Scope::AuditRead, "audit verify").await?;
    Ok(Json(audit::verify(&plane.store, &plane.dir, query.head.as_deref()).await?))
}

pub async fn backup(
    State(plane): State<Arc<Plane>>,
    Bearer(caller): Bearer,
) -> Result<impl IntoResponse, Refused> {
    admit(&plane, &caller, Scope::ServerAdmin, "backup").await?;
    let failed = |error: anyhow::Error| {
        Refusal::new(RefusalKind::Io, format!("Cannot make the backup: {error:#}"))
    };
    let copy = tempfile::NamedTempFile::with_prefix_in("backup-", plane.dir.path())
        .map_err(|error| failed(error.into()))?;
    plane.store.back_up(copy.path()).await.map_err(failed)?;
    let file = copy.into_file();
    let size = file.metadata().map_err(|error| failed(error.into()))?.len();
    let content = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 * 1024);
    Ok(([(CONTENT_LENGTH, size.to_string())], Body::from_stream(content)))
}
