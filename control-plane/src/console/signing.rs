//! Signing in and out.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{Query, State},
    response::{AppendHeaders, IntoResponse, Response},
};
use flowlink_proto::Secret;
use maud::html;
use serde::Deserialize;

use super::{
    cookies::Jar,
    layout::{self, Page},
    sessions::{LIFETIME, Person, Session},
    visitor::{Visitor, redirect},
};
use crate::{access::Role, plane::Plane};

/// Starts a session for a person whom the caller has identified, and sends them to `return_to`,
/// which is an address from the console's root, such as `approvals/req_1`.
pub(super) async fn sign_in(
    plane: &Plane,
    name: &str,
    role: Role,
    return_to: Option<&str>,
) -> Response {
    let started = async {
        let token = Person { name: name.to_owned(), role, agents: None }.into_token()?;
        Ok::<_, Page>(enter(plane, &Session::start(plane, token).await?, return_to))
    };
    layout::frame(started.await.into_response(), &plane.public_url, None).await
}

pub(super) fn enter(plane: &Plane, cookie: &Secret, return_to: Option<&str>) -> Response {
    let url = &plane.public_url;
    let cookies = [Jar::session(url).set(cookie.expose(), LIFETIME), Jar::return_to(url).clear()];
    let page = return_to.filter(|page| is_our_page(page)).unwrap_or_default();
    (AppendHeaders(cookies), redirect(plane, page)).into_response()
}

/// Whether the address stays beneath the console's root.
fn is_our_page(page: &str) -> bool {
    let path = page.split('?').next().unwrap_or_default();
    let is_segment = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains(['\\', ':'])
    };
    page.len() <= 1024
        && page.bytes().all(|b| b.is_ascii_graphic())
        && path.split('/').all(is_segment)
}

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(default)]
    return_to: String,
}

/// It needs no session, so it says nothing of the page that was wanted.
pub async fn ways_in(State(plane): State<Arc<Plane>>, Query(wanted): Query<Wanted>) -> Response {
    let return_to = Some(wanted.return_to.as_str()).filter(|page| is_our_page(page));
    let request = return_to.and_then(|page| page.strip_prefix("approvals/"));
    let request = request.and_then(|id| id.parse::<flowlink_proto::RequestId>().ok());
    let body = html! {
        h1 { "Sign in" }
        (super::oidc::button(&plane))
        p {
            @if plane.identity.sign_in.is_some() { "Or run" } @else { "Run" }
            " this on the control plane, and open the link that it prints in this browser."
        }
        pre { "flowlink login" }
        p.quiet {
            "An admin can make a link for you with "
            code { "flowlink login --user NAME --role approver" } "."
        }
        @if let Some(id) = request {
            p.quiet { "To see the request in a terminal, run " code { "flowlink approvals " (id) } "." }
        }
    };
    let jar = Jar::return_to(&plane.public_url);
    let cookie = jar.set(return_to.unwrap_or_default(), Duration::from_hours(1));
    ([cookie], Page::new("Sign in", body)).into_response()
}

pub async fn sign_out(Extension(visitor): Extension<Visitor>) -> Result<Response, Page> {
    let Visitor { plane, caller, session, .. } = &visitor;
    session.end(plane, caller.name()).await?;
    Ok(([Jar::session(&plane.public_url).clear()], redirect(plane, "sign-in")).into_response())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use url::Url;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, ..ProptestConfig::default() })]

        #[test]
        fn sign_in_never_leads_out_of_the_console(page in r"(a|/|\\|\.\.|%2e|:|\?|#|@|\t){1,7}") {
            for root in ["https://example.org/", "https://example.org/flowlink/"] {
                let root = Url::parse(root).unwrap();
                if is_our_page(&page) {
                    let target = root.join(&format!("{}{page}", root.path())).unwrap();
                    prop_assert!(target.as_str().starts_with(root.as_str()), "{target}");
                }
            }
        }
    }
}
