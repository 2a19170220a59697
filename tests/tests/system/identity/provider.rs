//! The provider, the tokens that it gives an assistant, and a control plane that trusts it.

use std::{process::Command, sync::LazyLock};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use flowlink_tests::{Account, CHECKOUT, Client, Process, Response, Scratch, Server, Stack, run};
use reqwest::Url;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::visitor::{CALLBACK, Visitor};

pub const ALL: &str = "agents:read agents:write policy:read system:read";
pub const MCP: &str = "[identity.mcp]\n";
const VERIFIER: &str = "a-verifier-of-at-least-forty-three-characters";

static NODE: LazyLock<String> = LazyLock::new(|| {
    format!("{}/node", run(&mut Command::new(format!("{CHECKOUT}/tests/node"))).success().trim())
});

pub struct Provider {
    pub process: Process,
    pub issuer: String,
    /// Another issuer that signs with the same key.
    pub twin: String,
    files: Scratch,
}

impl Provider {
    pub fn start() -> Self {
        let script = format!("{CHECKOUT}/tests/provider/provider.ts");
        let process = Process::start(Command::new(&*NODE).arg(script));
        let line = process.line();
        let (issuer, twin) = line.split_once(' ').unwrap();
        Self { issuer: issuer.to_owned(), twin: twin.to_owned(), process, files: Scratch::new() }
    }

    pub fn replace_key(&self, key_type: &str) {
        self.process.send_line(key_type);
        self.process.line();
    }

    /// Writes a `server.toml` that ends with `parts`, and gives its path.
    pub fn config(&self, parts: &str) -> String {
        let roles =
            "viewer = ['staff']\nassistant = ['dev']\napprover = ['on-call']\nadmin = ['ops']";
        let text = format!("[identity]\nissuer = '{}'\n[identity.roles]\n{roles}\n", self.issuer);
        self.files.write("server.toml", text + parts)
    }

    pub fn stack(&self, parts: &str) -> Stack {
        let options = ["--config", &self.config(parts)];
        Stack::around(Server::start_with("up", Account::Current, Scratch::new(), &options))
    }

    /// What a developer's assistant would ask for, to call this endpoint.
    pub fn ask<'a>(&'a self, endpoint: &'a Client) -> Ask<'a> {
        let (issuer, resource) = (&self.issuer, &endpoint.url);
        Ask { issuer, resource, client: "assistant", login: "ada+dev", scope: ALL }
    }
}

#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub issuer: &'a str,
    pub resource: &'a str,
    pub client: &'a str,
    pub login: &'a str,
    pub scope: &'a str,
}

impl Ask<'_> {
    pub fn access_token(self) -> String {
        self.tokens()["access_token"].as_str().unwrap().to_owned()
    }

    /// Goes through the authorization code flow, as an MCP client does.
    pub fn tokens(self) -> Value {
        let redirect = format!("http://127.0.0.1{CALLBACK}");
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, VERIFIER.as_bytes()));
        let query = [
            ("client_id", self.client),
            ("response_type", "code"),
            ("redirect_uri", &redirect),
            ("scope", self.scope),
            ("resource", self.resource),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        let start = Url::parse_with_params(&format!("{}/auth", self.issuer), query).unwrap();
        let back = Visitor::new().log_in(start.as_str(), self.login);
        let (_, code) = back.query_pairs().find(|(name, _)| name == "code").expect(back.as_str());
        self.redeem(&format!(
            "authorization_code&code={code}&code_verifier={VERIFIER}&redirect_uri={redirect}"
        ))
    }

    pub fn refresh(self, tokens: &Value) -> Value {
        let token = tokens["refresh_token"].as_str().unwrap();
        self.redeem(&format!("refresh_token&refresh_token={token}"))
    }

    fn redeem(self, grant: &str) -> Value {
        let (user, form) = (format!("{0}:{0}-secret", self.client), format!("grant_type={grant}"));
        let url = format!("{}/token", self.issuer);
        let page = Visitor::new().fetch(&url, &["-u", &user, "-d", &form]);
        assert_eq!(page.status, 200, "{page:?}");
        page.body.parse().unwrap()
    }
}

/// Lists the tools with this token.
pub fn knock(endpoint: &Client, token: &str) -> Response {
    endpoint.with_token(token).rpc("tools/list", json!({}))
}

/// The `WWW-Authenticate` header of what must have this status.
#[track_caller]
pub fn challenge(response: &Response, status: u16) -> &str {
    assert_eq!(response.status, status, "{response:?}");
    response.headers.get("www-authenticate").map_or("", |value| value.to_str().unwrap())
}
