//! The files that a line is said to change or run, which undo and approvals rely on.

use std::path::Path;

use crate::{DEFAULT, screen};

#[test]
fn changed_files_are_named_through_cd_variables_and_braces() {
    for (line, paths, changes_more) in [
        ("cd /etc/nginx && sed -i s/a/b/ ../hosts", "/etc/hosts", false),
        ("cd /srv || exit; touch a", "/srv/a", false),
        ("d=/srv; for f in a b; do rm $d/$f; done > /srv/log", "/srv/log /srv/a /srv/b", false),
        ("mv /etc/motd{,.old}", "/etc/motd /etc/motd.old", false),
        ("sed -i.bak s/a/b/ /etc/motd", "/etc/motd /etc/motd.bak", false),
        ("sed -i.bak s/a/b/ /srv/*.ini", "/srv/*.ini", true),
        ("(cd /srv); chmod 600 a", "/a", false),
        ("rm /srv/a $(cat list)", "/srv/a", true),
        ("touch /srv/a; unheard-of", "/srv/a", true),
        ("f=/srv/a; if true; then f=/srv/b; fi; rm $f", "/srv/b", true),
        ("test -d /srv/x && cd /srv/x; rm a", "/srv/x/a", true),
    ] {
        let files = screen(&DEFAULT, line).files;
        let changed: Vec<_> =
            files.changed.iter().map(|change| change.path.to_string_lossy()).collect();
        assert_eq!(
            (changed.join(" ").as_str(), files.changes_more),
            (paths, changes_more),
            "{line}"
        );
    }
}

#[test]
fn a_copy_names_its_sources_and_a_glob_is_marked() {
    let changed = screen(&DEFAULT, "cp -r a /tmp/b /srv; rm /srv/*.gz '/srv/*'").files.changed;
    assert_eq!(changed[0].sources, [Path::new("/a"), Path::new("/tmp/b")]);
    assert!(changed[0].recursive && changed[1].is_glob && !changed[2].is_glob);
}

#[test]
fn a_script_is_named_with_its_place_in_the_line() {
    let line = "cd /tmp; sudo bash 'fix.sh' && sh -c ./other";
    let scripts = screen(&DEFAULT, line).files.scripts;
    assert_eq!(scripts[0].path, Path::new("/tmp/fix.sh"));
    assert_eq!(&line[scripts[0].word.clone().unwrap()], "'fix.sh'");
    assert_eq!((scripts[1].path.as_path(), &scripts[1].word), (Path::new("/tmp/other"), &None));
}
