//! A control plane with several real agents, each of which has files of its own.

use serde_json::{Value, json};

use crate::{
    Account, Agent, Answer, Client, Scratch, Server, Setup,
    client::{RUNTIME, http},
};

pub struct Fleet {
    pub assistant: Client,
    pub admin: Client,
    /// `web-00`, `web-01` and so on, all labelled `env=prod`.
    pub agents: Vec<Agent>,
    pub server: Server,
    /// What each agent sees in place of `place`.
    pub folders: Vec<Scratch>,
    place: Scratch,
}

impl Fleet {
    pub fn of(hosts: usize) -> Self {
        Self::around(Server::serve(Account::Current), hosts)
    }

    pub fn around(server: Server, hosts: usize) -> Self {
        let invite = server.invite(&["--label", "env=prod", "--uses", &hosts.to_string()]);
        let join = |number| {
            let agent = Agent::new(&format!("web-{number:02}"), &Setup::default());
            agent.join(&invite).success();
            agent
        };
        let mut fleet = Self {
            assistant: server.client(&server.token("test-assistant", "assistant", &[])),
            admin: server.client(&server.admin_token),
            agents: (0..hosts).map(join).collect(),
            server,
            folders: (0..hosts).map(|_| Scratch::new()).collect(),
            place: Scratch::new(),
        };
        (0..hosts).for_each(|host| fleet.start(host));
        fleet
    }

    /// Starts an agent, and waits for its link.
    pub fn start(&mut self, host: usize) {
        self.agents[host].start_with_folder(self.folders[host].root(), self.place.root());
        self.admin.on(&self.agents[host].id).wait_for_agent();
    }

    /// Stops an agent, and waits until the control plane knows.
    pub fn stop(&mut self, host: usize) {
        self.agents[host].stop(nix::sys::signal::Signal::SIGKILL);
        let listed =
            || self.admin.call("flowlink_agents", json!({"selector": self.agents[host].id}));
        crate::wait_until("it is offline", || listed().success().contains("offline"));
    }

    /// The path by which each host knows its own file of this name.
    pub fn path(&self, name: &str) -> String {
        self.place.path(name)
    }

    pub fn write_all(&self, name: &str, content: &str) {
        for folder in &self.folders {
            folder.write(name, content);
        }
    }

    /// The hosts that have this file.
    pub fn having(&self, name: &str) -> Vec<usize> {
        (0..self.folders.len()).filter(|host| self.folders[*host].has(name)).collect()
    }

    /// The assistant's call of a tool on every host.
    #[track_caller]
    pub fn ask(&self, tool: &str, mut arguments: Value) -> Answer {
        arguments["selector"] = "env=prod".into();
        self.assistant.call(tool, arguments)
    }

    /// Has the admin approve a request that must be waiting.
    #[track_caller]
    pub fn approve(&self, request: &Answer) -> Answer {
        self.admin.call("flowlink_approve", json!({"request_id": request.pending()}))
    }

    /// Like [`Self::approve`], and does not wait for the result.
    #[track_caller]
    pub fn set_off(&self, request: &Answer) {
        let mut api = self.admin.clone();
        api.url = format!("{}/api/tools/flowlink_approve?wait_ms=0", self.server.url);
        let response = api.post(json!({"request_id": request.pending()}).to_string(), &[]);
        assert_eq!(response.status, 200, "{response:?}");
    }

    /// What a progress bar is drawn from.
    #[track_caller]
    pub fn progress(&self, request: &Answer) -> Value {
        let url = format!("{}/api/rollouts/{}", self.server.url, request.pending());
        let get =
            async { http().get(url).bearer_auth(&self.admin.token).send().await?.json().await };
        RUNTIME.block_on(get).unwrap()
    }

    #[track_caller]
    pub fn wait(&self, request: &Answer) -> Answer {
        self.assistant.call("flowlink_job", json!({"request_id": request.meta()["request_id"]}))
    }
}
