//! What the packages hold, by each distribution's own rules.

use flowlink_tests::{CHECKOUT, assert_has};

use super::DIST;
use crate::stage::as_root;

#[track_caller]
fn in_dist(line: &str) -> String {
    as_root(&format!("cd '{}/1' && {line}", *DIST)).success().to_owned()
}

#[test]
fn lintian_reports_no_error() {
    in_dist("lintian --fail-on error *.deb");
}

#[test]
fn rpmlint_reports_no_error() {
    let report =
        in_dist(&format!("rpmlint --config '{CHECKOUT}/packaging/rpm/rpmlint.toml' *.rpm"));
    assert_has(&report, &["2 packages", " 0 errors"]);
}

#[test]
fn each_package_has_a_checksum_a_man_page_and_completions() {
    assert_eq!(in_dist("sha256sum --check SHA256SUMS").lines().count(), 4);
    for name in ["flowlink", "flowlink-agent"] {
        let wanted = [
            format!("/man/man1/{name}.1.gz\n"),
            format!("/bash-completion/completions/{name}\n"),
            format!("/_{name}\n"),
            format!("/vendor_completions.d/{name}.fish\n"),
        ];
        for list in [format!("dpkg -c {name}_*.deb"), format!("rpm -qlp {name}-[0-9]*.rpm")] {
            assert_has(&in_dist(&list), &wanted.each_ref().map(String::as_str));
        }
    }
}
