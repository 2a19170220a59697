//! The console's cookies, which no script can read and no other site can post with.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};
use cookie::{Cookie, SameSite};
use url::Url;

#[derive(Clone, Copy)]
pub struct Jar<'a> {
    public_url: &'a Url,
    name: &'static str,
}

impl<'a> Jar<'a> {
    pub fn session(public_url: &'a Url) -> Self {
        Self { public_url, name: "flowlink_session" }
    }

    /// The page that someone wanted before they were asked to sign in.
    pub fn return_to(public_url: &'a Url) -> Self {
        Self { public_url, name: "flowlink_return_to" }
    }

    /// A sign-in that is under way at the identity provider.
    pub fn attempt(public_url: &'a Url) -> Self {
        Self { public_url, name: "flowlink_attempt" }
    }

    /// The prefixes make a browser refuse the same name from plain HTTP, or from a sibling domain.
    fn full_name(self) -> String {
        let prefix = match (self.public_url.scheme(), self.public_url.path()) {
            ("https", "/") => "__Host-",
            ("https", _) => "__Secure-",
            _ => "",
        };
        format!("{prefix}{}", self.name)
    }

    pub fn get(self, headers: &HeaderMap) -> Option<String> {
        let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|it| it.to_str().ok());
        let (mut cookies, name) = (lines.flat_map(Cookie::split_parse_encoded), self.full_name());
        cookies.find_map(|it| it.ok().filter(|it| it.name() == name)).map(|it| it.value().into())
    }

    pub fn set(self, value: &str, lifetime: Duration) -> (HeaderName, String) {
        let cookie = Cookie::build((self.full_name(), value))
            .path(self.public_url.path())
            .secure(self.public_url.scheme() == "https")
            .http_only(true)
            // With Strict, a link from a chat app would always lead to the sign-in page.
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or_default());
        (header::SET_COOKIE, cookie.build().encoded().to_string())
    }

    pub fn clear(self) -> (HeaderName, String) {
        self.set("", Duration::ZERO)
    }
}
