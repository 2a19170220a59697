//! Redaction against cases, and its properties. Secrets are made up at run time.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use flowlink_proto::redact::{self, AHEAD, Redactor};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

const SECRETS: &str = include_str!("secrets.txt");
const CONTAINERS: &str = include_str!("containers.txt");
const ORDINARY: &str = include_str!("ordinary.txt");

fn noise(seed: u64) -> impl Iterator<Item = u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), next).skip(2).map(|state| state.to_be_bytes()[0])
}

/// Each case's text, and what it must become.
fn cases(file: &str) -> Vec<(String, String)> {
    let mut noise = noise(1);
    let mut random = || -> String {
        let letters = noise.by_ref().filter(u8::is_ascii_alphanumeric).take(5).map(char::from);
        "q7Z".chars().chain(letters).collect()
    };
    let file = file.replace('¶', "PRIVATE KEY");
    let mut cases = Vec::new();
    for case in file.split("\n\n").skip(1) {
        let (mut input, mut expected) = (String::new(), String::new());
        for (index, part) in case.split(['«', '»']).enumerate() {
            if index % 2 == 0 {
                input += part;
                expected += part;
                continue;
            }
            let (kind, shape) = part.split_once(':').unwrap_or((part, "%%"));
            input.extend(shape.chars().map(|c| if c == '%' { random() } else { c.into() }));
            expected.extend(["[REDACTED:", kind, "]"]);
        }
        cases.push((input, expected));
    }
    cases
}

fn in_pieces(containers: bool, input: &[u8], size: usize) -> Vec<u8> {
    let mut redactor = if containers { Redactor::for_containers() } else { Redactor::default() };
    let mut out = Vec::new();
    for piece in input.chunks(size) {
        redactor.push(piece, &mut out);
    }
    redactor.finish(&mut out);
    out
}

fn assert_cases(containers: bool, cases: impl IntoIterator<Item = (String, String)>) {
    let mut wrong = Vec::new();
    for (input, expected) in cases {
        for (start, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let saved = |text: &str| format!("{start}\n{text}\n").replace('\n', end);
            let once = in_pieces(containers, saved(&input).as_bytes(), usize::MAX);
            assert_eq!(in_pieces(containers, &once, 1), once, "a second pass changed {input}");
            let (actual, expected) = (String::from_utf8_lossy(&once), saved(&expected));
            let lines = |text| str::split(text, '\n');
            assert_eq!(lines(&actual).count(), lines(&expected).count());
            let differing = lines(&actual).zip(lines(&expected)).filter(|(a, b)| a != b);
            wrong.extend(differing.map(|(a, b)| format!("   got {a}\nwanted {b}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn secrets_are_marked_and_all_else_is_kept() {
    assert_cases(false, cases(SECRETS));
}

#[test]
fn a_containers_environment_is_hidden_less_its_harmless_values() {
    assert_cases(true, cases(CONTAINERS));
}

#[test]
fn ordinary_text_is_left_alone() {
    assert_cases(false, [(ORDINARY.to_owned(), ORDINARY.to_owned())]);
    assert!(matches!(redact::text(ORDINARY), Cow::Borrowed(_)));
}

#[test]
fn binary_data_and_base64_are_left_alone() {
    let binary: Vec<u8> = noise(2).take(1 << 20).collect();
    assert!(matches!(redact::bytes(&binary), Cow::Borrowed(_)));
    assert!(matches!(redact::text(&BASE64_STANDARD.encode(binary)), Cow::Borrowed(_)));
}

#[test]
fn bytes_that_are_not_utf8_survive_beside_a_secret() {
    let start = b"caf\xe9 \xff\n".repeat(9000);
    let input = [&start[..], b"password=", b"abc123 \xfe"].concat();
    assert_eq!(*redact::bytes(&input), [&start[..], b"password=[REDACTED:password] \xfe"].concat());
}

#[test]
fn a_secret_longer_than_the_window_is_hidden_whole() {
    let input = format!("a password={} b", "é7".repeat(5 * AHEAD));
    for size in [1, 1000, usize::MAX] {
        assert_eq!(in_pieces(false, input.as_bytes(), size), b"a password=[REDACTED:password] b");
    }
}

#[test]
fn an_endless_line_is_held_back_by_a_bounded_amount() {
    let (mut redactor, mut out) = (Redactor::default(), Vec::new());
    let piece = "the key to a password ".repeat(50);
    for count in 1..=200 {
        redactor.push(piece.as_bytes(), &mut out);
        assert!(count * piece.len() - out.len() <= AHEAD);
    }
}

/// Lines of the cases, whole and in part, joined by line ends, spaces and long stretches.
fn jumble() -> impl Strategy<Value = Vec<u8>> {
    let inputs = cases(SECRETS).into_iter().chain(cases(CONTAINERS)).map(|case| case.0);
    let mut parts: Vec<String> = inputs.chain([ORDINARY[..600].to_owned()]).collect();
    parts.extend(parts.join("\n").lines().map(str::to_owned));
    let joints = ["\n", "\n", "\r\n", " ", "\n\n"].map(str::to_owned);
    let joints = [&joints[..], &[" word".repeat(AHEAD / 5 - 9) + " "]].concat();
    let part = (select(parts), 0..400_usize, select(joints)).prop_map(|(part, keep, joint)| {
        [&part.as_bytes()[..part.len().min(keep)], joint.as_bytes()].concat()
    });
    prop::collection::vec(part, 1..8).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn splitting_does_not_matter(input in jumble(), size in 1..300_usize, containers: bool) {
        let whole = in_pieces(containers, &input, usize::MAX);
        prop_assert!(in_pieces(containers, &input, size) == whole);
    }

    #[test]
    fn a_second_pass_changes_nothing(input in jumble(), containers: bool) {
        let once = in_pieces(containers, &input, usize::MAX);
        let twice = in_pieces(containers, &once, usize::MAX);
        prop_assert_eq!(String::from_utf8_lossy(&twice), String::from_utf8_lossy(&once));
    }

    #[test]
    fn line_ends_are_kept(input in jumble(), containers: bool) {
        let ends = |text: &[u8]| text.iter().copied().filter(|b| b"\r\n".contains(b)).collect::<Vec<_>>();
        prop_assert_eq!(ends(&in_pieces(containers, &input, usize::MAX)), ends(&input));
    }

    #[test]
    fn it_borrows_exactly_when_nothing_changes(input in jumble()) {
        let redacted = redact::bytes(&input);
        prop_assert_eq!(matches!(redacted, Cow::Borrowed(_)), *redacted == *input);
        prop_assert!(*redacted == *in_pieces(false, &input, 7));
    }
}
