use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const CALM: Moment = Moment { may_start: true, is_patient: false };

fn step(course: &mut Course, moment: Moment, sight: impl Fn(usize, Turn) -> Sight) -> Move {
    let look = |place| (place, sight(place, course.turns[place]));
    let sights: Vec<_> = course.watched().into_iter().map(look).collect();
    let step = course.next(&sights, moment);
    course.make(&step);
    step
}

/// The size of each batch and the verdict, where the hosts in `bad` fail.
fn run(hosts: usize, pace: Pace, bad: &[usize]) -> (Vec<usize>, Status) {
    let (mut course, mut sizes) = (Course::new(hosts, pace), Vec::new());
    let sight = |place, turn: Turn| match (turn.is_busy(), bad.contains(&place)) {
        (true, true) => Sight::Ended(Status::Failed),
        (true, false) => Sight::Ended(Status::Done),
        (false, _) => Sight::Online,
    };
    loop {
        match step(&mut course, CALM, sight) {
            Move::Start(batch) => sizes.push(batch.len()),
            Move::End(status) => return (sizes, status),
            _ => {}
        }
    }
}

#[test]
fn a_canary_goes_first_and_failures_past_the_limit_stop_the_rest() {
    let pace = |max_failures| Pace { batch: Some(4), max_failures };
    assert_eq!(run(10, pace(0), &[]), (vec![1, 4, 4, 1], Status::Done));
    assert_eq!(run(10, pace(0), &[0]), (vec![1], Status::Failed));
    assert_eq!(run(10, pace(0), &[2]), (vec![1, 4], Status::Failed));
    assert_eq!(run(10, pace(1), &[0]), (vec![1, 1, 4, 4], Status::Failed));
    assert_eq!(run(21, Pace::default(), &[]).0, [1, 3, 3, 3, 3, 3, 3, 2]);
}

#[test]
fn a_canary_that_drops_off_the_network_has_failed() {
    let mut course = Course::new(3, Pace::default());
    let sight = |_, turn: Turn| if turn.is_busy() { Sight::Offline } else { Sight::Online };
    while !matches!(step(&mut course, CALM, sight), Move::End(_)) {}
    assert_eq!(course.turns, [Turn::Failed, Turn::Spared, Turn::Spared]);
}

const SIGHTS: [Sight; 8] = [
    Sight::Online,
    Sight::Online,
    Sight::Offline,
    Sight::Ended(Status::Done),
    Sight::Ended(Status::Done),
    Sight::Ended(Status::Done),
    Sight::Ended(Status::Expired),
    Sight::Ended(Status::Failed),
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn whatever_hosts_do_a_rollout_keeps_its_promises_and_ends(
        (hosts, batch, max_failures) in (1..12_usize, 1..5_usize, 0..3_usize),
        cancelled_at in 0..80_usize,
        story in prop::collection::vec((any::<bool>(), prop::array::uniform12(0..8_usize)), 0..40),
    ) {
        let mut course = Course::new(hosts, Pace { batch: Some(batch), max_failures });
        let mut started = vec![false; hosts];
        // In the end every host is gone and patience runs out.
        let story = story.into_iter().chain([(false, [2; 12]); 5]);
        let mut verdict = None;
        for (time, (is_patient, sights)) in story.enumerate() {
            let sight = |place: usize, turn: Turn| match SIGHTS[sights[place]] {
                Sight::Ended(_) if !turn.is_busy() => Sight::Online,
                sight => sight,
            };
            let (before, may_start) = (course.clone(), time < cancelled_at);
            match step(&mut course, Moment { may_start, is_patient }, sight) {
                Move::Start(places) => {
                    prop_assert!(may_start && before.count(Turn::Failed) <= max_failures);
                    prop_assert!(!before.turns.iter().any(|turn| turn.is_busy()));
                    let most = if before.count(Turn::Done) == 0 { 1 } else { batch };
                    prop_assert!(places.len() <= most);
                    for place in places {
                        prop_assert_eq!(sight(place, Turn::Waiting), Sight::Online);
                        prop_assert!(!std::mem::replace(&mut started[place], true));
                    }
                }
                Move::End(status) => verdict = verdict.or(Some(status)),
                _ => prop_assert!(verdict.is_none()),
            }
            for (old, new) in before.turns.iter().zip(&course.turns) {
                prop_assert!(old == new || old.is_busy() || *old == Turn::Waiting);
            }
        }
        prop_assert!(verdict.is_some());
        prop_assert!(course.count(Turn::Failed) <= max_failures + batch);
        if verdict == Some(Status::Done) {
            prop_assert_eq!(course.count(Turn::Done) + course.count(Turn::Missed), hosts);
        }
    }
}
