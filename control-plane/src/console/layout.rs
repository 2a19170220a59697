//! The frame around every page. Addresses in a page are relative to the console's root.

use axum::{
    Extension,
    body::{Body, to_bytes},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use flowlink_proto::{
    Refusal,
    text::{from_bytes, one_line, visible},
};
use maud::{DOCTYPE, Markup, html};
use url::Url;

use super::{assets, visitor::Visitor};
use crate::{
    access::Scope,
    gate::{Refused, status_of},
    store::StoreError,
};

const TABS: [(&str, &str, Scope); 5] = [
    ("approvals", "Approvals", Scope::ApprovalsWrite),
    ("fleet", "Fleet", Scope::AgentsRead),
    ("audit", "Audit", Scope::AuditRead),
    ("shield", "Shield", Scope::AgentsRead),
    ("access", "Access", Scope::ServerAdmin),
];

/// A page's own content. [`frame`] makes a document of it on the way out.
#[derive(Clone)]
pub struct Page {
    status: StatusCode,
    title: String,
    body: Markup,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.into(), body }
    }

    /// Gives the page the status of the refusal that it shows, if it shows one.
    pub fn refusing(self, refusal: Option<&Refusal>) -> Self {
        Self { status: refusal.map_or(self.status, status_of), ..self }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

pub fn problem(refusal: &Refusal) -> Markup {
    html! { p.notice.bad role="alert" { (visible(&refusal.explained())) } }
}

impl From<Refusal> for Page {
    fn from(refusal: Refusal) -> Self {
        let body = html! {
            h1 { "That did not work" }
            (problem(&refusal))
            p { a href="./" { "Back to the console" } }
        };
        Self::new("That did not work", body).refusing(Some(&refusal))
    }
}

impl From<Refused> for Page {
    fn from(Refused(refusal): Refused) -> Self {
        refusal.into()
    }
}

impl From<StoreError> for Page {
    fn from(error: StoreError) -> Self {
        Refusal::from(error).into()
    }
}

/// Makes a document of a [`Page`], or of the plain text with which axum refuses a bad address.
pub async fn frame(response: Response, root: &Url, visitor: Option<&Visitor>) -> Response {
    let (mut parts, body) = response.into_parts();
    let kind = parts.headers.get(header::CONTENT_TYPE);
    let is_plain = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    let page = match parts.extensions.remove::<Page>() {
        Some(page) => page,
        None if is_plain && parts.status.is_client_error() => {
            let message = to_bytes(body, 4096).await.unwrap_or_default();
            Refusal::invalid(from_bytes(&message)).into()
        }
        None => return Response::from_parts(parts, body),
    };
    parts.headers.remove(header::CONTENT_LENGTH);
    parts
        .headers
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    Response::from_parts(parts, Body::from(document(&page, root, visitor).into_string()))
}

fn document(page: &Page, root: &Url, visitor: Option<&Visitor>) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="robots" content="noindex";
                base href=(root.path());
                title { (one_line(&page.title)) " · FlowLink" }
                link rel="icon" href=(assets::ICON.address());
                link rel="stylesheet" href=(assets::STYLE.address());
                script type="module" src=(assets::SCRIPT.address()) {}
            }
            @if let Some(visitor) = visitor {
                body {
                    a.skip href={ (visitor.here) "#main" } { "Skip to the content" }
                    (masthead(visitor))
                    main #main { (page.body) }
                }
            } @else {
                body.doorway { (brand()) main.card { (page.body) } }
            }
        }
    }
}

fn brand() -> Markup {
    html! {
        a.brand href="./" { img src=(assets::ICON.address()) alt="" width="24" height="24"; "FlowLink" }
    }
}

fn masthead(visitor: &Visitor) -> Markup {
    let token = &visitor.caller.token;
    html! {
        header.masthead {
            (brand())
            nav aria-label="Sections" {
                @for (address, name, _) in TABS.iter().filter(|tab| visitor.caller.has(tab.2)) {
                    @let current = visitor.here.starts_with(address).then_some("page");
                    a href=(address) aria-current=[current] { (name) }
                }
            }
            (visitor.form("sign-out", "person", &html! {
                span { (token.name) " " span.quiet { (token.role) } }
                button.small { "Sign out" }
            }))
        }
    }
}
