//! A rollout's decisions as pure functions: whose turn it is, and when to stop.

use flowlink_proto::Status;
use serde::{Deserialize, Serialize};

/// How fast a change spreads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    /// Hosts at a time, after the canary. The default is a tenth of them.
    pub batch: Option<usize>,
    pub max_failures: usize,
}

impl Pace {
    pub const LARGEST_BATCH: usize = 500;
}

/// Where one host stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    Waiting,
    Running,
    /// It went offline while it had the change.
    Away,
    Done,
    Failed,
    /// It was offline at its turn, and is never given the change.
    Missed,
    /// The rollout stopped before its turn.
    Spared,
}

/// What is known of a host just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Online,
    Offline,
    /// Its change has ended so.
    Ended(Status),
}

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// The approval stands: nobody has cancelled or voided it.
    pub may_start: bool,
    /// A host that is offline may still be on its way back.
    pub is_patient: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    /// Store these turns, by the hosts' places in the course.
    Note(Vec<(usize, Turn)>),
    /// Store these hosts as running, and only then give them the change.
    Start(Vec<usize>),
    Wait,
    End(Status),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Course {
    pub batch: usize,
    pub max_failures: usize,
    pub turns: Vec<Turn>,
}

impl Turn {
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Running | Self::Away)
    }

    fn after(self, sight: Sight, is_patient: bool) -> Self {
        match (self, sight) {
            (_, Sight::Ended(Status::Done)) => Self::Done,
            (_, Sight::Ended(Status::Expired)) => Self::Missed,
            (_, Sight::Ended(_)) => Self::Failed,
            (_, Sight::Online) => Self::Running,
            // The change may be what took it off the network.
            (Self::Away, Sight::Offline) if !is_patient => Self::Failed,
            (_, Sight::Offline) => Self::Away,
        }
    }
}

impl Course {
    pub fn new(hosts: usize, pace: Pace) -> Self {
        let batch = pace.batch.unwrap_or(hosts.div_ceil(10)).clamp(1, Pace::LARGEST_BATCH);
        Self { batch, max_failures: pace.max_failures, turns: vec![Turn::Waiting; hosts] }
    }

    pub fn count(&self, turn: Turn) -> usize {
        self.turns.iter().filter(|it| **it == turn).count()
    }

    pub fn has_too_many_failures(&self) -> bool {
        self.count(Turn::Failed) > self.max_failures
    }

    fn places(&self, is_wanted: impl Fn(Turn) -> bool) -> Vec<usize> {
        (0..self.turns.len()).filter(|place| is_wanted(self.turns[*place])).collect()
    }

    /// The hosts that the next move depends on: the batch under way, or else those that wait.
    pub fn watched(&self) -> Vec<usize> {
        let busy = self.places(Turn::is_busy);
        if busy.is_empty() { self.places(|turn| turn == Turn::Waiting) } else { busy }
    }

    /// `sights` has one entry for each watched host.
    pub fn next(&self, sights: &[(usize, Sight)], moment: Moment) -> Move {
        let all = |turn| Move::Note(sights.iter().map(|(place, _)| (*place, turn)).collect());
        let seen = |wanted| sights.iter().filter(move |it| it.1 == wanted).map(|it| it.0);
        let Some((first, _)) = sights.first() else { return Move::End(self.verdict(moment)) };
        if self.turns[*first].is_busy() {
            let moved = |&(place, sight): &(usize, Sight)| {
                let turn = self.turns[place].after(sight, moment.is_patient);
                (turn != self.turns[place]).then_some((place, turn))
            };
            let turns: Vec<_> = sights.iter().filter_map(moved).collect();
            return if turns.is_empty() { Move::Wait } else { Move::Note(turns) };
        }
        if !moment.may_start || self.has_too_many_failures() {
            return all(Turn::Spared);
        }
        let missed: Vec<_> = seen(Sight::Offline).map(|place| (place, Turn::Missed)).collect();
        if !moment.is_patient && !missed.is_empty() {
            return Move::Note(missed);
        }
        // Until one has come through, each host is a canary.
        let size = if self.count(Turn::Done) == 0 { 1 } else { self.batch };
        let batch: Vec<_> = seen(Sight::Online).take(size).collect();
        if batch.is_empty() { Move::Wait } else { Move::Start(batch) }
    }

    pub fn make(&mut self, step: &Move) {
        match step {
            Move::Note(turns) => turns.iter().for_each(|&(place, turn)| self.turns[place] = turn),
            Move::Start(batch) => batch.iter().for_each(|&place| self.turns[place] = Turn::Running),
            Move::Wait | Move::End(_) => {}
        }
    }

    fn verdict(&self, moment: Moment) -> Status {
        let is_whole = self.count(Turn::Failed) + self.count(Turn::Spared) == 0;
        if is_whole && self.count(Turn::Done) > 0 {
            Status::Done
        } else if moment.may_start {
            Status::Failed
        } else {
            Status::Cancelled
        }
    }
}

#[cfg(test)]
mod tests;
