//! With the control plane's disk full, an operator can still look, and approve a clean-up.

use std::{fs::File, io, process::Command};

use flowlink_tests::{Account, Server, Stack, assert_has, run, wait_until};
use nix::sys::signal::Signal;

struct Mounted(String);

impl Drop for Mounted {
    fn drop(&mut self) {
        run(Command::new("umount").args(["--lazy", &self.0]));
    }
}

#[test]
fn diagnosis_and_an_approved_clean_up_still_work() {
    let home = Account::Current.scratch();
    let disk = Mounted(home.root().to_owned());
    run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=200m,mode=755", "none", &disk.0]))
        .success();
    let mut stack = Stack::around(Server::start("up", Account::Current, home));
    let (junk, reserve) = (format!("{}/junk", disk.0), format!("{}/data/reserve", disk.0));
    let reserved = || std::fs::metadata(&reserve).unwrap().len();
    wait_until("the reserve is made", || reserved() == 32 << 20);
    let fill = || {
        let mut file = File::options().create(true).append(true).open(&junk).unwrap();
        io::copy(&mut io::repeat(0), &mut file).unwrap_err();
    };
    for _ in 0..3 {
        fill();
        for _ in 0..100 {
            assert_has(stack.assistant.exec(&format!("df {}", disk.0)).success(), &[&disk.0]);
        }
    }
    assert!(reserved() < 32 << 20);
    stack.server.stop(Signal::SIGTERM);
    fill();
    stack.server.restart();
    fill();
    stack.approve(&stack.assistant.exec(&format!("rm {junk}"))).success();
    wait_until("the reserve grows back", || reserved() == 32 << 20);
    stack.server.operate(&["audit", "verify"]).success();
}
