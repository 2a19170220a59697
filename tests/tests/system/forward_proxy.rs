//! An agent whose only way out is a real HTTP proxy, and to which nothing has a way in.

use std::process::Command;

use flowlink_tests::{Account, Process, Scratch, Server, assert_has, binary, run, wait_until};

use crate::stage::{self, as_root};

/// The control plane (192.0.2.1) and the host (198.51.100.2) each have a route to the proxy alone.
const NETWORK: &str = "set -e
    ip netns add proxy
    ip netns add host
    ip link add inner type veth peer name inner netns proxy
    ip -n host link add outer type veth peer name outer netns proxy
    ip address add 192.0.2.1/24 dev inner
    ip -n proxy address add 192.0.2.2/24 dev inner
    ip -n proxy address add 198.51.100.1/24 dev outer
    ip -n host address add 198.51.100.2/24 dev outer
    ip link set inner up
    ip -n proxy link set inner up
    ip -n proxy link set outer up
    ip -n host link set outer up";

fn inside(namespace: &str) -> Command {
    let mut ip = Command::new("ip");
    ip.args(["netns", "exec", namespace]).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    ip
}

#[test]
fn an_agent_joins_and_serves_through_a_proxy_that_it_remembers() {
    let (program, home) = (binary("flowlink-agent"), Scratch::new());
    stage::enter();
    as_root(NETWORK).success();
    assert_has(as_root("ip route get 198.51.100.2").failure(), &["unreachable"]);

    let config = home.write("tinyproxy.conf", "Port 3128\nBasicAuth web-1 letmein\n");
    let _proxy = Process::start(inside("proxy").args(["tinyproxy", "-d", "-c", &config]));
    wait_until("the proxy listens", || as_root("ss -N proxy -ltn").stdout.contains(":3128"));
    let listen = ["--listen", "192.0.2.1:0"];
    let server = Server::start_with("serve", Account::Current, Scratch::new(), &listen);

    let agent = |arguments: &[&str]| {
        let mut command = inside("host");
        command.arg(&program).args(arguments).args(["--state-dir", &home.path("state")]);
        command
    };
    let invite = home.write("invite", server.invite(&[]));
    let join = || agent(&["join", &invite, "--id", "web-1"]);
    let join_as = |user| run(join().env("HTTPS_PROXY", format!("http://{user}@198.51.100.1:3128")));
    assert_has(run(&mut join()).failure(), &["unreachable"]);
    let refused = join_as("web-1:mistyped");
    assert!(
        refused.failure().contains("proxy") && !refused.stderr.contains("mistyped"),
        "{refused:?}"
    );
    join_as("web-1:letmein").success();

    let _agent = Process::start(&mut agent(&["run"]));
    let admin = server.client(&server.admin_token).on("web-1");
    admin.wait_for_agent();
    assert_has(admin.exec("ip -brief address").success(), &["198.51.100.2"]);
}
