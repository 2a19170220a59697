//! Mounts and a network that only one test sees, so that real services can run in their usual places.

use std::{fs, process::Command};

use flowlink_tests::{Process, Ran, Scratch, run, wait_until};
use nix::{
    mount::{MsFlags, mount},
    sched::{CloneFlags, unshare},
};

/// Gives this thread, and all that it starts, a loopback and mounts of its own, with an empty
/// `/run` and `/var/log`.
pub fn enter() {
    // Every test shares the runtime, so its threads must not be born in here.
    flowlink_tests::start_runtime();
    unshare(CloneFlags::CLONE_FS | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET).unwrap();
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
        .unwrap();
    as_root("ip link set lo up").success();
    tmpfs("/run", "mode=755");
    tmpfs("/var/log", "mode=755");
}

pub fn tmpfs(place: &str, options: &str) {
    fs::create_dir_all(place).unwrap();
    mount(Some("tmpfs"), place, Some("tmpfs"), MsFlags::empty(), Some(options)).unwrap();
}

pub fn bind(source: &str, place: &str) {
    mount(Some(source), place, None::<&str>, MsFlags::MS_BIND, None::<&str>).unwrap();
}

/// Runs a line of the test's own as an operator would at a root prompt.
pub fn as_root(line: &str) -> Ran {
    let path = "/usr/sbin:/usr/bin:/sbin:/bin";
    run(Command::new("bash")
        .args(["-c", line])
        .env_clear()
        .env("PATH", path)
        .env("LANG", "C.UTF-8")
        .current_dir("/"))
}

pub const NGINX_CONF: &str = r#"pid /run/nginx.pid;
error_log /var/log/nginx/error.log;
events {}
http { access_log off; server { listen 127.0.0.1:80; return 200 "first\n"; } }
"#;

/// nginx on port 80, with its configuration in `/etc/nginx`.
pub fn nginx() -> Process {
    for place in ["/etc/nginx", "/var/lib/nginx", "/var/log/nginx"] {
        tmpfs(place, "mode=755");
    }
    fs::write("/etc/nginx/nginx.conf", NGINX_CONF).unwrap();
    let nginx = Process::start(Command::new("/usr/sbin/nginx").args(["-g", "daemon off;"]));
    wait_until("nginx answers", || as_root("curl -s localhost").stdout == "first\n");
    nginx
}

/// The start of a line that runs one of PostgreSQL's programs as its own account.
pub const AS_POSTGRES: &str =
    "setpriv --reuid=postgres --regid=postgres --init-groups /usr/lib/postgresql/*/bin";

/// PostgreSQL on its usual socket and port, with its data in `home`.
pub fn postgres(home: &Scratch) -> Process {
    let data = home.path("pg");
    as_root(&format!("install -d -o postgres {data} /run/postgresql && {AS_POSTGRES}/initdb -N --auth-local=peer -D {data}")).success();
    let server = Process::start(
        Command::new("sh").args(["-c", &format!("exec {AS_POSTGRES}/postgres -F -D {data}")]),
    );
    wait_until("PostgreSQL answers", || as_root("pg_isready").code == Some(0));
    server
}
