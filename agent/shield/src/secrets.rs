//! L5: which files hold credentials, or are closed to ordinary users.

use flowlink_proto::policy::Policy;

use crate::{SetupError, catalogue::Pattern, places};

pub struct Secrets(Vec<Vec<Pattern>>);

const SECRET_NAMES: &[&str] = &[
    ".env",
    ".envrc",
    ".git-credentials",
    ".htpasswd",
    ".my.cnf",
    ".netrc",
    ".pgpass",
    ".vault-token",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "key.pem",
    "privkey.pem",
    "wp-config.php",
];
const SECRET_ENDINGS: &[&str] =
    &[".key", "-key.pem", "_key.pem", ".p12", ".pfx", ".jks", ".keytab", ".tfstate"];

/// Closed to ordinary users on Debian, Ubuntu and RHEL alike.
const PRIVATE: &[&str] = &[
    "/root",
    "/etc/sudoers",
    "/etc/sudoers.d",
    "/var/spool/cron",
    "/var/lib/docker",
    "/dev/mem",
    "/proc/kcore",
];

impl Secrets {
    pub fn new(policy: &Policy) -> Result<Self, SetupError> {
        let compile = |secret: &String| {
            let names = secret.split('/').filter(|name| !name.is_empty()).map(Pattern::glob);
            names.collect::<Result<_, _>>().map_err(|why| SetupError(format!("secret {why}")))
        };
        policy.all_secrets().iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_listed(&self, path: &str, is_glob: bool) -> bool {
        let names: Vec<_> = path.split('/').skip(1).collect();
        let last = names.len().saturating_sub(1);
        let fits = |(index, (secret, name)): (usize, (&Pattern, &&str))| match secret {
            _ if secret.matches(name) => true,
            // `/etc/*` is aimed at no secret, and the kernel hides those that it reaches.
            Pattern::Exact(secret) if is_glob && !(index == last && name.starts_with('*')) => {
                places::glob_matches(name, secret)
            }
            _ => false,
        };
        self.0.iter().any(|secret| {
            secret.len() <= names.len() && secret.iter().zip(&names).enumerate().all(fits)
        })
    }
}

pub fn looks_secret(path: &str) -> bool {
    let name = places::name(path);
    let is_sample =
        [".example", ".sample", ".dist", ".template"].iter().any(|end| name.ends_with(end));
    SECRET_NAMES.contains(&name)
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (name.starts_with(".env.") && !is_sample)
        || (name == "environ" && path.starts_with("/proc/") && !path.starts_with("/proc/self/"))
}

pub fn is_private(path: &str) -> bool {
    places::is_within(path, PRIVATE) || places::is_disk(path)
}
