//! The life cycle against a model agent, a link that delays and drops, and crashes at any moment.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

#[derive(Clone, Copy, Debug)]
enum Happening {
    Someone(Input),
    DeadlinePasses,
    DriverMoves,
    /// One of the calls on the link reaches the agent, in any order.
    Arrives(usize),
    ChangeFinishes,
    /// Only the stored phase survives. Calls already sent may still arrive.
    ServerCrashes,
    LinkDropsAll,
    /// The agent loses its journal, once the server knows that the change started.
    AgentForgets,
}

#[derive(Debug)]
enum Driver {
    Ready(Presence),
    Awaits(usize),
    Holds(Order, Heard),
}

#[derive(Debug)]
struct World {
    phase: Phase,
    is_expired: bool,
    driver: Driver,
    link: Vec<(usize, Order)>,
    calls: usize,
    journal: Option<Status>,
    has_forgotten: bool,
    /// What the checks go by, which the life cycle never sees.
    may_send: bool,
    runs: u32,
}

impl World {
    fn new() -> Self {
        Self {
            phase: Phase::Pending,
            is_expired: false,
            driver: Driver::Ready(Presence::Unsure),
            link: Vec::new(),
            calls: 0,
            journal: None,
            has_forgotten: false,
            may_send: false,
            runs: 0,
        }
    }

    fn store(&mut self, input: Input) -> bool {
        let next = self.phase.next(input, self.is_expired);
        self.phase = next.unwrap_or(self.phase).as_str().parse().unwrap();
        next.is_ok()
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Someone(input) => {
                let is_taken = self.store(input);
                match input {
                    Input::Approve { by_requester } if is_taken => {
                        assert!(!by_requester && !self.is_expired && self.calls == 0);
                        (self.may_send, self.driver) = (true, Driver::Ready(Presence::Absent));
                    }
                    Input::Void | Input::Cancel => self.may_send = false,
                    _ => {}
                }
            }
            Happening::DeadlinePasses => (self.is_expired, self.may_send) = (true, false),
            Happening::DriverMoves => self.move_driver(),
            Happening::Arrives(index) if !self.link.is_empty() => self.arrive(index),
            Happening::ChangeFinishes if self.journal == Some(Status::Running) => {
                self.journal = Some(Status::Done);
            }
            Happening::ServerCrashes => self.driver = Driver::Ready(Presence::Unsure),
            Happening::LinkDropsAll => self.drop_link(),
            Happening::AgentForgets if self.phase == Phase::Started => {
                (self.journal, self.has_forgotten) = (None, true);
                self.drop_link();
            }
            _ => {}
        }
    }

    fn drop_link(&mut self) {
        (self.link, self.driver) = (Vec::new(), Driver::Ready(Presence::Unsure));
    }

    fn move_driver(&mut self) {
        match self.driver {
            Driver::Ready(presence) => match self.phase.order(presence, self.is_expired) {
                Order::Rest | Order::Settle => {}
                Order::GiveUp => drop(self.store(Input::Lost)),
                order => {
                    assert!(order != Order::Apply || self.may_send, "sent without approval");
                    self.calls += 1;
                    self.link.push((self.calls, order));
                    self.driver = Driver::Awaits(self.calls);
                }
            },
            Driver::Awaits(_) => {}
            Driver::Holds(order, heard) => {
                let stored = order.interpret(heard).map(|input| self.store(input));
                self.driver = Driver::Ready(stored.map_or(Presence::Absent, |_| Presence::Unsure));
            }
        }
    }

    fn arrive(&mut self, index: usize) {
        let (call, order) = self.link.remove(index % self.link.len());
        match (order, self.journal) {
            (Order::Apply, None) => {
                (self.runs, self.journal) = (self.runs + 1, Some(Status::Running));
            }
            (Order::Cancel, None | Some(Status::Running)) => self.journal = Some(Status::Cancelled),
            _ => {}
        }
        if matches!(self.driver, Driver::Awaits(awaited) if awaited == call) {
            self.driver =
                Driver::Holds(order, self.journal.map_or(Heard::UnknownRequest, Heard::Outcome));
        }
    }

    /// Lets everything that is under way come to its end.
    fn calm_down(&mut self) {
        for _ in 0..10 + self.link.len() {
            for happening in
                [Happening::DriverMoves, Happening::Arrives(0), Happening::ChangeFinishes]
            {
                self.happen(happening);
            }
        }
    }
}

fn happening() -> impl Strategy<Value = Happening> {
    use Happening::Someone;
    prop_oneof![
        8 => any::<bool>().prop_map(|by_requester| Someone(Input::Approve { by_requester })),
        2 => prop::sample::select(&[Input::Deny, Input::Expire, Input::Void, Input::Cancel]).prop_map(Someone),
        1 => Just(Happening::DeadlinePasses),
        12 => Just(Happening::DriverMoves),
        6 => (0..8_usize).prop_map(Happening::Arrives),
        1 => Just(Happening::ChangeFinishes),
        4 => Just(Happening::ServerCrashes),
        1 => Just(Happening::LinkDropsAll),
        1 => Just(Happening::AgentForgets),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_change_runs_at_most_once_only_if_approved_and_its_result_is_kept(
        story in prop::collection::vec(happening(), 0..50),
    ) {
        let mut world = World::new();
        for happening in story {
            world.happen(happening);
        }
        world.calm_down();
        prop_assert!(world.runs <= 1, "{world:?}");
        match world.phase {
            Phase::Pending | Phase::Ended(Status::Denied) => prop_assert_eq!(world.calls, 0),
            Phase::Ended(Status::Expired) => prop_assert_ne!(world.journal, Some(Status::Done)),
            Phase::Ended(Status::Interrupted) => prop_assert!(world.has_forgotten, "{world:?}"),
            Phase::Ended(status) if world.runs == 1 && !world.has_forgotten => {
                prop_assert_eq!(world.journal, Some(status));
            }
            phase => prop_assert!(matches!(phase, Phase::Ended(_)), "it never ends: {world:?}"),
        }
    }
}

#[test]
fn an_approval_that_lapses_before_its_agent_returns_is_cancelled_there() {
    let mut world = World::new();
    world.happen(Happening::Someone(Input::Approve { by_requester: false }));
    world.happen(Happening::LinkDropsAll);
    world.happen(Happening::DeadlinePasses);
    world.calm_down();
    assert_eq!((world.phase, world.runs), (Phase::Ended(Status::Expired), 0));
    assert_eq!(world.journal, Some(Status::Cancelled));
}
