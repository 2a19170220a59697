//! Input at and past the limits. Test threads have the 2 MiB stack that the agent's have.

use flowlink_proto::{Decision, Level, limits::COMMAND_BYTES};

use crate::{DEFAULT, screen};

#[test]
fn text_that_a_person_could_not_review_is_blocked() {
    let deep = format!("{}ls{}", "echo $(".repeat(65), ")".repeat(65));
    for line in
        ["ls\r", "ls \u{202e}x", "ls\0", &"a|".repeat(9000), &"a".repeat(COMMAND_BYTES + 1), &deep]
    {
        let verdict = screen(&DEFAULT, line).verdict;
        assert_eq!((verdict.decision, verdict.level), (Decision::Blocked, Level::L1));
    }
}

#[test]
fn a_catastrophe_is_found_at_the_depth_and_size_limits() {
    let deep = format!("{}rm -rf /{}", "echo $(".repeat(63), ")".repeat(63));
    let long = format!("{}rm -rf /", "true && ".repeat(COMMAND_BYTES / 8 - 1));
    let table = format!("cat <<E\n{}E\nrm -rf /", "| a | b |\n".repeat(2000));
    for line in [deep, long, table] {
        assert_eq!(
            screen(&DEFAULT, &line).verdict.reason,
            "Destructive command: recursive force delete"
        );
    }
}

#[test]
fn no_repeated_construct_stalls_or_overflows_the_stack() {
    let pieces = [
        "(",
        "$(",
        "${",
        "$((",
        "\"$(",
        "{ ",
        "`",
        "a|",
        "a=(",
        "<(",
        "[[ ",
        "if a; then ",
        "sudo ",
        "eval ",
        "xargs ",
        "{a,b}",
        "a=$a$a.;",
        "cat <<a\n",
        "f(){ f;f; };f;",
        "find -exec ",
        "for a in 1 2 3; do ",
        "! ",
        "cd a;",
        "su -c ",
        "a >b ",
        "psql -c 1+1 ",
    ];
    for piece in pieces {
        let line = format!("rm -rf /\n{}", piece.repeat(COMMAND_BYTES / 4 / piece.len()));
        assert_eq!(screen(&DEFAULT, &line).verdict.decision, Decision::Blocked, "{piece}");
    }
    let loops = format!("{}rm -rf /;{}", "for a in 1 2 3 4; do ".repeat(40), " done;".repeat(40));
    assert_eq!(screen(&DEFAULT, &loops).verdict.decision, Decision::Blocked);
    for (start, piece) in
        [("select 1", "+1"), ("select ", "("), ("select 1", " union select 1"), ("select ", "not ")]
    {
        for count in [90, 290, 8000] {
            let verdict =
                screen(&DEFAULT, &format!("psql -c '{start}{} from users'", piece.repeat(count)))
                    .verdict;
            assert_eq!(verdict.decision, Decision::ApprovalRequired);
        }
    }
}
