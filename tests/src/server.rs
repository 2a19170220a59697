//! A running control plane, and its operator commands.

use std::process::{Command, ExitStatus};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::{Account, Client, Process, Ran, Scratch, run};

pub struct Server {
    /// The line that it printed at its latest start.
    pub greeting: Value,
    pub url: String,
    pub admin_token: String,
    pub process: Process,
    /// Its data directory is `data` in here.
    pub home: Scratch,
    verb: &'static str,
    account: Account,
}

impl Server {
    /// Starts `flowlink serve`.
    pub fn serve(account: Account) -> Self {
        Self::start("serve", account, account.scratch())
    }

    /// Starts `flowlink serve` or `flowlink up`, with its data in `home`.
    pub fn start(verb: &'static str, account: Account, home: Scratch) -> Self {
        let (process, greeting) = launch(verb, account, &home, "127.0.0.1:0");
        let field = |name| text(&greeting, name);
        Self {
            url: field("url"),
            admin_token: field("admin_token"),
            greeting,
            process,
            home,
            verb,
            account,
        }
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.process.stop(signal)
    }

    /// Starts it again after [`Self::stop`], on the same address and data.
    pub fn restart(&mut self) {
        let address = self.url.trim_start_matches("http://").trim_end_matches('/');
        (self.process, self.greeting) = launch(self.verb, self.account, &self.home, address);
    }

    /// An operator command that is aimed at this server with the admin's token.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.account.command("flowlink", &self.home);
        command.args(arguments).env("FLOWLINK_URL", &self.url);
        command.env("FLOWLINK_TOKEN", &self.admin_token);
        command
    }

    pub fn operate(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    /// Makes a token. `options` are further flags of `token create`.
    #[track_caller]
    pub fn token(&self, name: &str, role: &str, options: &[&str]) -> String {
        let create = ["token", "create", name, "--role", role, "--json"];
        text(&self.operate(&[&create, options].concat()).json(), "token")
    }

    #[track_caller]
    pub fn invite(&self, options: &[&str]) -> String {
        text(&self.operate(&[&["invite", "--json"], options].concat()).json(), "invite")
    }

    pub fn client(&self, token: &str) -> Client {
        Client::new(&text(&self.greeting, "mcp_url"), token)
    }
}

fn launch(verb: &str, account: Account, home: &Scratch, address: &str) -> (Process, Value) {
    let mut command = account.command("flowlink", home);
    command.args([verb, "--json", "--listen", address, "--data-dir", &home.path("data")]);
    let process = Process::start(&mut command);
    let line = process.line();
    let greeting = line.parse().unwrap_or_else(|error| panic!("{error}: {line}"));
    (process, greeting)
}

#[track_caller]
pub(crate) fn text(object: &Value, name: &str) -> String {
    object[name].as_str().unwrap_or_else(|| panic!("no {name} in {object}")).to_owned()
}
