//! Who may do what, and on which agents.

mod caller;
mod logins;
mod scope;
mod selector;
mod token;
mod tokens;

pub use caller::Caller;
pub use logins::FailedLogins;
pub use scope::{Role, Scope};
pub use selector::{Labels, Selector, check_label, show_labels};
pub use token::{NewToken, Token, TokenId};
pub use tokens::Tokens;
