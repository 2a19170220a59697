//! What the approver of a rollout sees: the action once, and then each way in which hosts differ.

use flowlink_proto::{Refusal, redact};

use super::{HostResult, Rollouts, count_hosts, list_hosts};
use crate::{
    access::Caller,
    requests::{Request, Review, Sections},
};

impl Rollouts {
    pub async fn review(&self, caller: &Caller, whole: Request) -> Result<Review, Refusal> {
        let (course, mut survey) =
            (self.load(&whole.id).await?.course, self.load_survey(&whole.id).await?);
        // A token sees its own request, and may since have lost some of the hosts.
        if let Some(reach) = self.requests.reach_of(caller).await? {
            let keep = |hosts: &mut Vec<_>| {
                hosts.retain(|host| reach.contains(host));
                !hosts.is_empty()
            };
            survey.proposals.retain_mut(|group| keep(&mut group.hosts));
            survey.results.retain_mut(|group| keep(&mut group.hosts));
        }
        let mut sections = Sections::default();
        match self.requests.action_of_whole(&whole.id).await? {
            Some(action) => {
                self.requests.show_action(&action, &mut sections).await;
                let mut diffs = survey.proposals.iter().map(|group| group.shared.diff.as_deref());
                if let Some(diff) =
                    diffs.find(|diff| diff.is_none_or(|it| it.contains(redact::MARK)))
                {
                    sections.hidden_text(&action, diff);
                }
            }
            None => sections.add("Action", whole.summary()),
        }
        if whole.is_change() {
            let stop = match course.max_failures {
                0 => "at the first failure".to_owned(),
                limit => format!("once more than {limit} have failed"),
            };
            sections
                .add("Pace", format!("one canary, then {} at a time; stops {stop}", course.batch));
        }
        for group in &survey.proposals {
            sections
                .add(&format!("On {}", count_hosts(group.hosts.len())), list_hosts(&group.hosts));
            sections.proposal(&group.shared);
        }
        for group in &survey.results {
            let why = match &group.shared {
                HostResult::Refused(refusal) => format!("refused: {}", refusal.explained()),
                HostResult::Bare(state) => state.in_words().to_owned(),
                _ => "only looked".to_owned(),
            };
            sections.add("Left out", format!("{} ({why})", list_hosts(&group.hosts)));
        }
        self.requests.review_with(whole, sections).await
    }
}
