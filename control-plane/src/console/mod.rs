//! The web console: a front for people, over the same tools and services as MCP.

mod assets;
mod cookies;
mod guard;
mod layout;
mod links;
mod live;
mod oidc;
mod pages;
mod parts;
mod sessions;
mod signing;
mod visitor;

use std::sync::Arc;

use axum::{
    Router,
    http::StatusCode,
    middleware::from_fn_with_state,
    routing::{get, post},
};
pub use links::{CreatedLink, NewLink};
pub use sessions::Person;

use crate::plane::Plane;

pub fn routes(plane: &Arc<Plane>) -> Router<Arc<Plane>> {
    pages::routes()
        // The script asks this whether its session has ended.
        .route("/session", get(async || StatusCode::NO_CONTENT))
        .route("/sign-out", post(signing::sign_out))
        .route_layer(from_fn_with_state(Arc::clone(plane), visitor::admit))
        .route("/sign-in", get(signing::ways_in))
        .route("/sign-in/link/{key}", get(links::offer).post(links::redeem))
        .merge(oidc::routes(plane))
        .merge(assets::routes())
        .route_layer(from_fn_with_state(Arc::clone(plane), guard::protect))
        .route("/api/logins", post(links::create))
}
