//! PostgreSQL and NATS on free loopback ports, and two replicas on them.

use std::{
    net::{TcpListener, TcpStream},
    process::Command,
};

use flowlink_tests::{Account, Agent, Client, Process, Ran, Scratch, Server, Setup, wait_until};
use nix::sys::signal::Signal;

use crate::stage::{AS_POSTGRES, as_root};

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Postgres {
    process: Process,
    pub port: u16,
    pub home: Scratch,
}

impl Postgres {
    /// Its locale sorts text otherwise than by bytes, as most servers' does.
    pub fn start() -> Self {
        let (home, port) = (Scratch::new(), free_port());
        let data = home.path("pg");
        let options = "-N -A trust -E UTF8 --locale-provider=icu --icu-locale=en";
        as_root(&format!(
            "install -d -o postgres {data} && {AS_POSTGRES}/initdb {options} -D {data}"
        ))
        .success();
        Self { process: Self::launch(&home, port), port, home }
    }

    fn launch(home: &Scratch, port: u16) -> Process {
        let data = home.path("pg");
        let line =
            format!("exec {AS_POSTGRES}/postgres -F -D {data} -k '' -h 127.0.0.1 -p {port} -N 300");
        let process = Process::start(Command::new("sh").args(["-c", &line]).current_dir("/"));
        let is_ready = format!("pg_isready -U postgres -h 127.0.0.1 -p {port}");
        wait_until("PostgreSQL answers", || as_root(&is_ready).code == Some(0));
        process
    }

    /// Stops it with no warning to its clients, and no checkpoint.
    pub fn crash(&mut self) {
        self.process.stop(Signal::SIGQUIT);
    }

    pub fn restart(&mut self) {
        self.process = Self::launch(&self.home, self.port);
    }

    pub fn server_url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("{}/postgres", self.server_url())
    }

    pub fn sql(&self, statement: &str) -> Ran {
        flowlink_tests::run(Command::new("psql").args(["-XAtc", statement, &self.url()]))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

pub struct Nats {
    pub process: Process,
    pub port: u16,
    home: Scratch,
}

impl Nats {
    pub fn start(configuration: &str) -> Self {
        let (home, port) = (Scratch::new(), free_port());
        home.write("nats.conf", format!("listen: 127.0.0.1:{port}\n{configuration}\n"));
        Self { process: Self::launch(&home, port), port, home }
    }

    fn launch(home: &Scratch, port: u16) -> Process {
        let mut command = Command::new("/usr/sbin/nats-server");
        let process = Process::start(command.args(["-c", &home.path("nats.conf")]));
        wait_until("NATS answers", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        process
    }

    pub fn crash(&mut self) {
        self.process.stop(Signal::SIGKILL);
    }

    pub fn restart(&mut self) {
        self.process = Self::launch(&self.home, self.port);
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }
}

pub fn first_replica(database_url: &str, nats_url: &str, more: &[&str]) -> Server {
    let options = [&["--database-url", database_url, "--nats-url", nats_url], more].concat();
    Server::start_with("serve", Account::Current, Scratch::new(), &options)
}

/// Two replicas. The agent `web-1` is connected to `far`, and the clients call `near`.
pub struct Pair {
    pub assistant: Client,
    pub admin: Client,
    pub agent: Agent,
    pub near: Server,
    pub far: Server,
    pub nats: Nats,
    pub postgres: Postgres,
}

impl Pair {
    pub fn start(options: &[&str]) -> Self {
        Self::on(Nats::start(""), options)
    }

    pub fn on(nats: Nats, options: &[&str]) -> Self {
        let postgres = Postgres::start();
        let near = first_replica(&postgres.url(), &nats.url(), options);
        let far = near.replica();
        let mut agent = Agent::new("web-1", &Setup::default());
        agent.join(&far.invite(&["--label", "env=prod"])).success();
        agent.start();
        let assistant = near.client(&far.token("assistant", "assistant", &[])).on("web-1");
        let admin = assistant.with_token(&near.admin_token);
        admin.wait_for_agent();
        Self { assistant, admin, agent, near, far, nats, postgres }
    }
}
