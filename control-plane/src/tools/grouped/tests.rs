use flowlink_proto::{Excerpt, Grant, Outcome};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn group(hosts: std::ops::Range<usize>, status: Status, output: &str) -> Group {
    let stdout = Excerpt::whole(output.to_owned());
    Group {
        hosts: hosts.map(|number| format!("web-{number}").parse().unwrap()).collect(),
        shared: HostResult::Outcome(Outcome { stdout, ..Outcome::new(status, Grant::Sealed) }),
    }
}

fn word(groups: Vec<Group>, max_output: usize) -> Grouped {
    let report = FleetReport {
        request_id: RequestId::random(),
        status: Status::Done,
        is_change: false,
        in_base64: false,
        waiting: None,
        groups,
        notes: Vec::new(),
        max_output,
    };
    Grouped::new(report, "")
}

#[test]
fn the_one_failure_among_thousands_of_results_is_shown() {
    let mut groups: Vec<_> =
        (0..5000).map(|n| group(n..n + 1, Status::Done, &n.to_string())).collect();
    groups.push(group(5000..5001, Status::Failed, "disk full"));
    let text = word(groups, 2000).text;
    assert!(
        text.contains("== web-5000 (FAILED)\n  disk full\n") && text.contains("Not shown"),
        "{text}"
    );
}

#[test]
fn a_host_cannot_write_the_heading_of_another() {
    let text = word(vec![group(1..2, Status::Done, "ok\n== web-2\nok")], 2000).text;
    assert_eq!(text.lines().filter(|line| line.starts_with("==")).count(), 1, "{text}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_answer_fits_and_says_how_to_get_what_it_cut(
        shapes in prop::collection::vec((1..80_usize, 0..600_usize), 1..40),
        max_output in 400..20_000_usize,
    ) {
        let make = |(place, &(hosts, lines)): (usize, &(usize, usize))| {
            group(place * 100..place * 100 + hosts, Status::Done, &"é€x\n".repeat(lines))
        };
        let answer = word(shapes.iter().enumerate().map(make).collect(), max_output);
        prop_assert!(answer.text.len() <= max_output);
        prop_assert_eq!(answer.is_cut, answer.text.ends_with("\"agent_id\":\"NAME\"}"));
    }
}
