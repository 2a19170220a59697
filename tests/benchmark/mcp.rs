//! An MCP client on a kept-open connection, which runs on the same thread as the SSH client.

use flowlink_tests::Stack;
use serde_json::{Value, json};

pub struct Mcp {
    http: reqwest::Client,
    url: String,
    token: String,
}

impl Mcp {
    pub fn to(stack: &Stack) -> Self {
        let authority =
            stack.server.home.has("data/ca.pem").then(|| stack.server.home.read("data/ca.pem"));
        let roots = authority.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).unwrap());
        let http = reqwest::Client::builder().no_proxy().tls_certs_only(roots).build().unwrap();
        Self { http, url: stack.assistant.url.clone(), token: stack.assistant.token.clone() }
    }

    /// The text of a call that must succeed. Parsing the JSON is part of the time.
    async fn call(&self, tool: &str, argument: &str, value: &str) -> Vec<u8> {
        let params = json!({"name": tool, "arguments": {"agent_id": "web-1", argument: value}});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let response =
            self.http.post(&self.url).bearer_auth(&self.token).json(&request).send().await.unwrap();
        let mut answer: Value = response.json().await.unwrap();
        assert!(answer["result"]["isError"] == false, "{:.500}", answer.to_string());
        let Value::String(text) = answer["result"]["content"][0]["text"].take() else {
            panic!("no text")
        };
        text.into_bytes()
    }

    pub async fn exec(&self, command: &str) -> Vec<u8> {
        self.call("flowlink_exec", "command", command).await
    }

    pub async fn read(&self, path: &str) -> Vec<u8> {
        self.call("flowlink_read", "path", path).await
    }
}
