//! A notice in the form that Slack's and Mattermost's incoming webhooks accept.

use flowlink_proto::{AgentId, RequestId, redact, text::one_line};
use serde_json::json;

const LINE_CHARS: usize = 500;

#[derive(Debug)]
pub struct Notice<'a> {
    pub request_id: &'a RequestId,
    /// A rollout has none.
    pub agent_id: Option<&'a AgentId>,
    /// The host or hosts, in words.
    pub target: String,
    pub requester: &'a str,
    pub summary: &'a str,
    pub reason: Option<&'a str>,
    pub finding: &'a str,
    pub link: String,
    /// Whether it waits for a person, or `soft_ask` let it run.
    pub is_waiting: bool,
}

/// Text that, inside a code block, can neither leave it, mention anyone nor make a link.
fn inert(text: &str) -> String {
    let line = format!("{:.LINE_CHARS$}", one_line(&redact::text(text)));
    line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('`', "\u{2cb}")
}

impl Notice<'_> {
    pub(super) fn body(&self) -> String {
        let Self { request_id, agent_id, target, requester, link, .. } = self;
        let (event, headline, next) = if self.is_waiting {
            let next = format!("Review it at {link} or with `flowlink approvals {request_id}`.");
            ("approval_required", "asks for approval", next)
        } else {
            let next = format!("`flowlink undo {request_id}` reverts it.");
            ("soft_ask", "is making a change under soft_ask", next)
        };
        let reason = self.reason.map(|it| format!("\nReason: {}", inert(it))).unwrap_or_default();
        let (summary, finding) = (inert(self.summary), inert(self.finding));
        let text = format!(
            "`{requester}` {headline} on `{target}`\n\
             ```\n{summary}\n\nShield: {finding}{reason}\n```\n{next}"
        );
        let facts = json!({
            "event": event, "request_id": request_id, "agent_id": agent_id,
            "requester": requester, "link": link,
        });
        json!({ "text": text, "flowlink": facts }).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requester_cannot_leave_the_code_block_or_call_the_channel() {
        let text = inert("```\n<!channel> <https://example.org|approve> &lt;");
        assert!(!text.contains(['`', '\n', '<', '>']), "{text}");
        assert!(text.ends_with("&amp;lt;"));
    }
}
