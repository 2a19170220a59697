//! The stylesheet, script and icon, which are part of the binary.

use std::sync::{Arc, LazyLock};

use axum::{Router, http::header, routing::get};
use flowlink_proto::sha256_hex;

use crate::plane::Plane;

pub struct Asset {
    name: &'static str,
    kind: &'static str,
    content: &'static str,
}

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        Asset { name: $name, kind: $kind, content: include_str!(concat!("assets/", $name)) }
    };
}

pub const STYLE: Asset = asset!("console.css", "text/css; charset=utf-8");
pub const SCRIPT: Asset = asset!("console.js", "text/javascript; charset=utf-8");
pub const ICON: Asset = asset!("icon.svg", "image/svg+xml");
const ALL: [Asset; 3] = [STYLE, SCRIPT, ICON];

/// It changes with the content, so a browser may keep an asset for good.
static VERSION: LazyLock<String> =
    LazyLock::new(|| sha256_hex(ALL.map(|asset| asset.content).concat().as_bytes()));

impl Asset {
    pub fn address(&self) -> String {
        format!("assets/{}?v={:.12}", self.name, *VERSION)
    }
}

pub fn routes() -> Router<Arc<Plane>> {
    ALL.into_iter().fold(Router::new(), |router, Asset { name, kind, content }| {
        let headers = [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000")];
        router.route(&format!("/assets/{name}"), get(async move || (headers, content)))
    })
}
