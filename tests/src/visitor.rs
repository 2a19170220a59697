//! A visitor to the console over plain HTTP. It keeps one cookie, and follows no redirect.

use reqwest::{Method, RequestBuilder, Url, redirect::Policy};

use crate::{
    Response, Server,
    client::{http_builder, send},
    server::text,
};

#[derive(Clone)]
pub struct Visitor {
    http: reqwest::Client,
    /// Where the server listens, whatever its public address.
    pub url: String,
    /// `name=value`
    pub cookie: String,
}

impl Visitor {
    pub fn stranger(server: &Server) -> Self {
        let authority = server.home.has("data/ca.pem").then(|| server.home.read("data/ca.pem"));
        let authority =
            authority.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).unwrap());
        let http = http_builder(authority).redirect(Policy::none()).build().unwrap();
        Self { http, url: server.url.clone(), cookie: String::new() }
    }

    /// A new one-time link. `options` are flags of `flowlink login`.
    #[track_caller]
    pub fn link(server: &Server, options: &[&str]) -> String {
        text(&server.operate(&[&["login", "--json"], options].concat()).json(), "url")
    }

    #[track_caller]
    pub fn signed_in(server: &Server, name: &str, role: &str) -> Self {
        let mut visitor = Self::stranger(server);
        let link = Self::link(server, &["--user", name, "--role", role]);
        assert_eq!(visitor.redeem(&link).status, 303);
        visitor
    }

    /// Presses the button on a link's page.
    pub fn redeem(&mut self, link: &str) -> Response {
        let response = self.post(&link[link.find("sign-in/").unwrap()..], &[], &[]);
        self.keep_cookie(&response);
        response
    }

    pub fn keep_cookie(&mut self, response: &Response) {
        response.header("set-cookie").split(';').next().unwrap().clone_into(&mut self.cookie);
    }

    pub fn get(&self, page: &str) -> Response {
        send(self.request(Method::GET, page))
    }

    /// The HTML of a page that must be shown.
    #[track_caller]
    pub fn page(&self, page: &str) -> String {
        let response = self.get(page);
        assert_eq!(response.status, 200, "{response:?}");
        response.body
    }

    /// What this session's forms carry.
    #[track_caller]
    pub fn proof(&self) -> String {
        let page = self.page("shield");
        page.split_once(r#"name="csrf" value=""#).unwrap().1.split('"').next().unwrap().to_owned()
    }

    /// Posts a form as a page of this session would.
    #[track_caller]
    pub fn submit(&self, action: &str, fields: &[(&str, &str)]) -> Response {
        self.post(action, &[&[("csrf", &*self.proof())], fields].concat(), &[])
    }

    /// Posts only these fields, with these headers.
    pub fn post(
        &self,
        action: &str,
        fields: &[(&str, &str)],
        headers: &[(&str, &str)],
    ) -> Response {
        let form = Url::parse_with_params(&self.url, fields).unwrap();
        let request = self
            .request(Method::POST, action)
            .header("Content-Type", "application/x-www-form-urlencoded")
            .body(form.query().unwrap_or_default().to_owned());
        send(headers.iter().fold(request, |request, &(name, value)| request.header(name, value)))
    }

    fn request(&self, method: Method, page: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/{page}", self.url)).header("Cookie", &self.cookie)
    }
}
