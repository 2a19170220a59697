//! The provider's keys: their rotation, and its outages.

use std::time::Instant;

use flowlink_tests::{assert_has, wait_until};
use nix::sys::signal::Signal;

use super::provider::{MCP, Provider, knock};

#[test]
fn a_new_key_works_at_once_and_a_withdrawn_one_causes_few_fetches() {
    let (provider, start) = (Provider::start(), Instant::now());
    let stack = provider.stack(MCP);
    let ask = provider.ask(&stack.admin);
    let [used, unused] = [(); 2].map(|()| ask.access_token());
    assert_eq!(knock(&stack.admin, &used).status, 200);
    provider.replace_key("ec");
    assert_eq!(knock(&stack.admin, &ask.access_token()).status, 200);
    std::thread::scope(|threads| {
        for _ in 0..40 {
            threads.spawn(|| assert_eq!(knock(&stack.admin, &unused).status, 401));
        }
    });
    let fetches = provider.process.log().matches("/jwks").count() as u64;
    assert!((2..=1 + start.elapsed().as_secs() / 5).contains(&fetches), "{fetches} fetches");
}

#[test]
fn an_outage_of_the_provider_stops_no_token_until_a_restart_and_never_our_own() {
    let mut provider = Provider::start();
    let mut stack = provider.stack(MCP);
    let [first, second] = [(); 2].map(|()| provider.ask(&stack.admin).access_token());
    assert_eq!(knock(&stack.admin, &first).status, 200);
    provider.process.stop(Signal::SIGTERM);
    assert_eq!(knock(&stack.admin, &second).status, 200);

    stack.server.stop(Signal::SIGTERM);
    stack.server.restart();
    stack.assistant.wait_for_agent();
    let response = knock(&stack.admin, &second);
    assert_eq!(response.status, 503);
    assert_has(&response.body, &["cannot reach its identity provider"]);
    let is_logged = || stack.server.process.log().contains(&provider.issuer);
    wait_until("the log names the provider", is_logged);
}
