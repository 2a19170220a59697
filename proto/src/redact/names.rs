//! Says whether a setting's name is that of a secret.
//!
//! Only the end of a name counts: `db_password` is one, while `password_file`, `max_tokens` and
//! `PasswordAuthentication` are about one.

use super::spot::{Kind, is_any, split_last_run, strip_last_word};

/// The `…_key`s that are secret. Most are not: `primary_key`, `public_key`, `cache_key`.
const SECRET_KEYS: &[&str] = &[
    "api",
    "secret",
    "access",
    "private",
    "priv",
    "encryption",
    "signing",
    "master",
    "license",
    "app",
    "application",
    "auth",
    "account",
    "shared",
    "client",
    "hmac",
    "jwt",
    "session",
    "admin",
    "nonce",
    "logged_in",
    "unseal",
    "crypt",
    "stripe",
    "webhook",
];
/// The `…_token`s that only mark a place, or belong to a parser.
const PUBLIC_TOKENS: &[&str] = &[
    "next",
    "page",
    "continuation",
    "continue",
    "pagination",
    "sync",
    "idempotency",
    "initial",
    "eos",
    "bos",
    "pad",
    "unk",
    "max",
    "per",
    "first",
    "last",
    "cancellation",
];
/// The `…_secret`s that hold the name of a Kubernetes object.
const SECRET_NAMES: &[&str] = &["existing", "pull", "tls"];
/// The `…_pass`es that are nginx directives, or rounds of work.
const OTHER_PASSES: &[&str] =
    &["proxy", "fastcgi", "uwsgi", "scgi", "grpc", "first", "second", "single", "multi"];

pub fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

pub fn kind_of(name: &[u8]) -> Option<Kind> {
    let ends = |word| strip_last_word(name, word);
    let ends_any = |words: &[&str]| words.iter().any(|word| strip_last_word(name, word).is_some());
    // `DB_PASS` and `dbPass`, but not `bypass`.
    let ends_apart = |word| {
        ends(word).filter(|rest| {
            rest.last().is_none_or(|last| {
                !last.is_ascii_alphabetic()
                    || (last.is_ascii_lowercase() && name[rest.len()].is_ascii_uppercase())
            })
        })
    };
    match name.last()?.to_ascii_lowercase() {
        b'd' if is_any(name, &["nopasswd", "oldpwd", "htpasswd", "chpasswd", "gpasswd"]) => None,
        b'd' => ends_any(&["password", "passwd", "pwd"]).then_some(Kind::Password),
        b'e' if ends_any(&["passphrase", "passcode"]) => Some(Kind::Password),
        b'e' if ends_any(&["secret_key_base"]) => Some(Kind::Key),
        b'e' => ends("cookie").map(|_| Kind::Cookie),
        b's' if ends_any(&["requirepass", "dbpass", "sshpass", "storepass", "keypass"]) => {
            Some(Kind::Password)
        }
        b's' => {
            ends_apart("pass").filter(|rest| !follows(rest, OTHER_PASSES)).map(|_| Kind::Password)
        }
        b'w' => ends("_pw").map(|_| Kind::Password),
        b'k' => ends_apart("psk").map(|_| Kind::Key),
        b'h' if ends_any(&["masterauth", "rediscli_auth"]) => Some(Kind::Password),
        b'h' => ends_apart("auth").map(|_| Kind::Authorization),
        b'n' if ends_any(&["authorization"]) => Some(Kind::Authorization),
        b'n' => ends("token").filter(|rest| !follows(rest, PUBLIC_TOKENS)).map(|_| Kind::Token),
        b't' if ends_any(&["_salt"]) => Some(Kind::Secret),
        b't' => ends("secret").filter(|rest| !follows(rest, SECRET_NAMES)).map(|_| Kind::Secret),
        b'y' => ends("key").filter(|rest| follows(rest, SECRET_KEYS)).map(|_| Kind::Key),
        b'a' => ends_any(&["client-key-data"]).then_some(Kind::PrivateKey),
        _ => None,
    }
}

/// Whether the start of a name ends with one of `words`.
fn follows(start: &[u8], words: &[&str]) -> bool {
    let (start, _) = split_last_run(start, |byte| !byte.is_ascii_alphanumeric());
    words.iter().any(|word| strip_last_word(start, word).is_some())
}
