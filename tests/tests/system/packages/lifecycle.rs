//! What an upgrade, a removal and a purge keep.

use flowlink_tests::assert_has;
use serde_json::json;

use super::{DEB, Format, RPM, site::Site};

const UNITS: [&str; 2] = ["flowlink", "flowlink-agent"];
const DATA: [&str; 2] = ["/var/lib/flowlink/flowlink.db", "/var/lib/flowlink-agent/identity.json"];

fn upgrade(site: &Site, format: &Format) {
    let Site { machine, assistant, .. } = site;
    machine.output("echo 'max_execution_time = 77' >>/etc/flowlink/agent.toml");
    let kept = || machine.output(&format!("cat /etc/flowlink/*.toml {}", DATA[1]));
    let (before, invocations) = (kept(), UNITS.map(|unit| site.invocation(unit)));

    let slow = assistant
        .exec("touch /srv/started; until [ -e /srv/go ]; do sleep 0.1; done; echo survived");
    machine.output(&format!("flowlink approve {} >/dev/null 2>&1 &", slow.pending()));
    machine.wait_for("test -e /srv/started");

    assert_has(site.change(format.upgrade_agent).success(), &["executed successfully"]);
    machine.output(format.upgrade_server);
    for (unit, invocation) in UNITS.iter().zip(invocations) {
        assert_ne!(site.invocation(unit), invocation, "{unit} still runs the old program");
    }

    machine.output("touch /srv/go");
    let result = assistant.call("flowlink_job", json!({"request_id": slow.pending()}));
    assert_eq!(result.success(), "survived\n");
    assert_eq!(kept(), before);
    assert_eq!(
        assistant.call("flowlink_sandbox_status", json!({})).json()["max_execution_time"],
        77
    );
    assert_eq!(machine.output("stat -c '%G %a' /etc/flowlink/server.toml"), "flowlink 640\n");
    machine.output("flowlink audit verify");
}

fn remove(site: &Site, format: &Format) {
    let machine = &site.machine;
    machine.output(format.remove);
    assert_eq!(machine.shell("pgrep -l flowlink").stdout, "");
    assert_eq!(machine.output("find /etc/systemd /usr -name '*flowlink*'"), "");
    assert!(DATA.iter().all(|path| machine.has(path)));
}

fn assert_enabled_and_connected(site: &Site) {
    site.assistant.wait_for_agent();
    assert_eq!(UNITS.map(|unit| site.machine.property(unit, "UnitFileState")), ["enabled"; 2]);
}

#[test]
fn debs_upgrade_in_place_and_keep_their_data_until_purged() {
    let site = Site::install(&DEB);
    upgrade(&site, &DEB);
    assert_enabled_and_connected(&site);

    remove(&site, &DEB);
    site.machine.output(DEB.install);
    assert_enabled_and_connected(&site);

    site.machine.output("apt-get purge -y flowlink flowlink-agent");
    assert_eq!(site.machine.output("find /etc /usr /var/lib -name '*flowlink*'"), "");
}

#[test]
fn rpms_upgrade_in_place_and_keep_their_data_when_erased() {
    let site = Site::install(&RPM);
    site.machine.output("rpm --verify --nodeps --noconfig flowlink flowlink-agent");
    upgrade(&site, &RPM);
    assert_enabled_and_connected(&site);

    remove(&site, &RPM);
    site.machine.output(RPM.install);
    site.machine.output("mv /etc/flowlink/server.toml{.rpmsave,}; systemctl restart flowlink");
    assert_enabled_and_connected(&site);
}

#[test]
fn an_upgrade_leaves_a_stopped_agent_stopped() {
    let Site { machine, .. } = Site::install(&DEB);
    machine.output("systemctl stop flowlink-agent");
    machine.output(DEB.upgrade_agent);
    assert_eq!(machine.property("flowlink-agent", "ActiveState"), "inactive");
}
