//! The MCP front: Streamable HTTP with no sessions, so that any replica can take any request.

mod calls;
mod front;
mod handler;
mod long_text;
mod openapi;
mod rendering;

pub use front::routes;
