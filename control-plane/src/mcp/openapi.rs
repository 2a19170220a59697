//! `/mcp/openapi.json`, made from the tools' own declarations.

use std::sync::Arc;

use axum::{Json, extract::State};
use serde_json::{Map, Value, json};

use crate::{
    plane::Plane,
    tools::{Declaration, TOOLS},
};

fn object(required: &[&str], properties: &Value) -> Value {
    json!({ "type": "object", "required": required, "properties": properties })
}

fn message(method: &Value, params: &Value) -> Value {
    let id = json!({ "type": ["string", "integer"] });
    object(
        &["jsonrpc", "method"],
        &json!({ "jsonrpc": { "const": "2.0" }, "id": id, "method": method, "params": params }),
    )
}

fn call(tool: &Declaration) -> (String, Value) {
    let params =
        object(&["name"], &json!({ "name": { "const": tool.name }, "arguments": tool.schema }));
    let mut schema = message(&json!({ "const": "tools/call" }), &params);
    schema["description"] = format!("{} Needs the scope {}.", tool.description, tool.scope).into();
    (tool.name.to_owned(), schema)
}

fn answer() -> Value {
    let text = object(
        &["type", "text"],
        &json!({ "type": { "const": "text" }, "text": { "type": "string" } }),
    );
    let result = object(
        &[],
        &json!({ "content": { "type": "array", "items": text }, "isError": { "type": "boolean" }, "_meta": { "type": "object" } }),
    );
    let error = object(
        &["code", "message"],
        &json!({ "code": { "type": "integer" }, "message": { "type": "string" }, "data": { "type": "object" } }),
    );
    object(
        &["jsonrpc"],
        &json!({ "jsonrpc": { "const": "2.0" }, "id": {}, "result": result, "error": error }),
    )
}

pub async fn describe(State(plane): State<Arc<Plane>>) -> Json<Value> {
    let mut schemas: Map<_, _> = TOOLS.iter().map(call).collect();
    let other = json!({ "type": "string", "not": { "const": "tools/call" }, "examples": ["initialize", "tools/list"] });
    schemas.insert("other_method".into(), message(&other, &json!({ "type": "object" })));
    let messages: Vec<_> = schemas
        .keys()
        .map(|name| json!({ "$ref": format!("#/components/schemas/{name}") }))
        .collect();
    let open = |id: &str, summary: &str| json!({ "get": { "operationId": id, "summary": summary, "security": [], "responses": { "200": { "description": summary } } } });
    let mcp = json!({
        "operationId": "mcp",
        "summary": "One JSON-RPC 2.0 message of the Model Context Protocol",
        "requestBody": { "required": true, "content": { "application/json": { "schema": { "oneOf": messages } } } },
        "responses": {
            "200": { "description": "A result or a refusal", "content": { "application/json": { "schema": answer() }, "text/event-stream": {} } },
            "202": { "description": "A notification was taken" },
            "400": { "description": "The body is not one JSON-RPC message" },
            "401": { "description": "The token is missing, unknown, expired or revoked" },
            "413": { "description": "The body is too large" },
        },
    });
    Json(json!({
        "openapi": "3.1.0",
        "info": { "title": "FlowLink", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": plane.public_url.as_str().trim_end_matches('/') }],
        "security": [{ "token": [] }],
        "paths": {
            "/mcp": { "post": mcp },
            "/health": open("health", "Whether the server can record calls"),
            "/metrics": open("metrics", "Counts for Prometheus"),
        },
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    }))
}
