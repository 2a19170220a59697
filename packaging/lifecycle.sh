# What happens to the service as its package comes and goes. `build` puts this at the top of each
# deb and rpm script. A service that fails to start never fails the package manager.
# shellcheck shell=sh

name=@NAME@

manage() {
    [ -d /run/systemd/system ] || return 0
    systemctl daemon-reload || true
    # On Debian this obeys the host's policy-rc.d.
    "$(command -v deb-systemd-invoke || echo systemctl)" "$1" "$name.service" || true
}

prepare() {
    systemd-sysusers "$name.conf"
    systemd-tmpfiles --create "$name.conf" || true
}

installed() {
    prepare
    if [ "$name" = flowlink-agent ] && [ ! -e /var/lib/flowlink-agent/identity.json ]; then
        echo "Connect this host with: flowlink-agent join INVITE"
        return
    fi
    systemctl --quiet enable "$name.service" || true
    manage start
}

# A service that the operator has stopped stays stopped.
upgraded() {
    prepare
    manage try-restart
}

removing() {
    manage stop
    systemctl --quiet disable "$name.service" || true
}

removed() {
    [ -d /run/systemd/system ] || return 0
    systemctl daemon-reload || true
    systemctl reset-failed "$name.service" 2>/dev/null || true
}
