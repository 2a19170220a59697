//! OAuth and console sign-in, against npm's `oidc-provider`.

mod access_tokens;
mod console;
mod keys;
mod provider;
mod scopes;
mod visitor;
