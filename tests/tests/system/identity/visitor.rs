//! A person at a browser, played by curl, which keeps cookies as a browser does.

use std::process::Command;

use flowlink_tests::{Scratch, run};
use reqwest::Url;

/// Where the provider sends a person back to.
pub const CALLBACK: &str = "/oidc/callback";

pub struct Visitor(Scratch);

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub url: String,
    pub redirect: String,
    pub body: String,
}

impl Visitor {
    pub fn new() -> Self {
        Self(Scratch::new())
    }

    /// One request. `options` are curl's.
    pub fn fetch(&self, url: &str, options: &[&str]) -> Page {
        let (jar, mut curl) = (self.0.path("cookies"), Command::new("curl"));
        curl.args(["-sS", "--noproxy", "*", "-b", &jar, "-c", &jar]).args(options).arg(url);
        let ran = run(curl.args(["-w", "\n%{http_code} %{redirect_url}"]));
        let (body, facts) = ran.success().rsplit_once('\n').unwrap();
        let (status, redirect) = facts.split_once(' ').unwrap();
        let (url, redirect, body) = (url.to_owned(), redirect.to_owned(), body.to_owned());
        Page { status: status.parse().unwrap(), url, redirect, body }
    }

    /// Goes from `start` through the provider's forms, and gives the address that it leads back to.
    pub fn log_in(&self, start: &str, login: &str) -> Url {
        let mut page = self.fetch(start, &[]);
        for _ in 0..12 {
            page = match Url::parse(&page.redirect) {
                Ok(url) if url.path() == CALLBACK => return url,
                Ok(url) => self.fetch(url.as_str(), &[]),
                Err(_) if page.body.contains(r#"name="login""#) => {
                    let login = format!("login={login}");
                    self.fetch(&page.url, &["-dprompt=login", "--data-urlencode", &login])
                }
                Err(_) if page.status == 200 => self.fetch(&page.url, &["-dprompt=consent"]),
                Err(_) => break,
            };
        }
        panic!("the provider did not lead back: {page:?}");
    }
}
