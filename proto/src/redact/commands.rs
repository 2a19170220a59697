//! Passwords that only a program's own syntax reveals: short flags and SQL.

use super::{
    spot::{Found, Kind, Spot, contains, split_last_run, split_run, strip_word},
    values,
};

const MYSQL: &[&str] = &[
    "mysql",
    "mysqldump",
    "mysqladmin",
    "mysqlcheck",
    "mysqlimport",
    "mysqlshow",
    "mysqlbinlog",
    "mariadb",
    "mariadb-dump",
    "mariadb-admin",
];
const MONGO: &[&str] = &["mongo", "mongosh", "mongodump", "mongorestore", "mongoexport"];
const LDAP: &[&str] = &["ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami"];

/// The spot is at the space before the flag.
pub fn short_flag(spot: &Spot) -> Option<Found> {
    let [b' ', b'-', flag, rest @ ..] = spot.after else { return None };
    let spaced = rest.strip_prefix(b" ");
    let before = spot.before();
    let value = match (flag, spaced) {
        (b'u' | b'U', _) => return curl_user(spot, spaced.unwrap_or(rest)),
        (b'p', _) if before.ends_with(b"sshpass") => spaced.unwrap_or(rest),
        (b'p', None) if runs(before, MYSQL) => rest,
        (b'p', Some(value)) if runs(before, MONGO) || logs_in(before) => value,
        (b'a', Some(value)) if runs(before, &["redis-cli", "valkey-cli"]) => value,
        (b'w', Some(value)) if runs(before, LDAP) => value,
        _ => return None,
    };
    let value = argument(value);
    // `docker run mysql -p3306:3306` and `find mysql -print`.
    let is_ports = value.contains(&b':') && value.split(|&b| b == b':').all(values::is_number);
    let is_find = matches!(value, b"rint" | b"rint0" | b"rintf" | b"erm" | b"ath" | b"rune");
    let is_other = is_ports || is_find || value.starts_with(b"-") || values::is_placeholder(value);
    spot.secret(value, Kind::Password).filter(|_| !is_other)
}

/// `--user` and `--proxy-user`.
pub fn user_flag(spot: &Spot) -> Option<Found> {
    let [b' ' | b'=', value @ ..] = spot.after.strip_prefix(b"-user")? else { return None };
    curl_user(spot, value)
}

fn curl_user(spot: &Spot, text: &[u8]) -> Option<Found> {
    let pair = argument(text);
    let password = &pair[memchr::memchr(b':', pair)? + 1..];
    let counts = runs(spot.before(), &["curl"]) && !values::is_placeholder(password);
    spot.secret(password, Kind::Password).filter(|_| counts && !pair.contains(&b'['))
}

fn argument(text: &[u8]) -> &[u8] {
    let word = || split_run(text, |byte| values::is_in_word(byte) && !b";|)".contains(&byte)).0;
    values::quoted(text).filter(|text| text.rest.is_some()).map_or_else(word, |text| text.content)
}

/// The words of the command that `before` ends in.
fn words(before: &[u8]) -> impl Iterator<Item = &[u8]> {
    let separator = |at: &usize| b";|&".contains(&before[*at]) && before.get(at + 1) == Some(&b' ');
    let start = (0..before.len()).rev().find(separator).unwrap_or(0);
    before[start..].split(|byte| b" \t\"'`(=;|&".contains(byte)).filter(|word| !word.is_empty())
}

fn runs(before: &[u8], programs: &[&str]) -> bool {
    if !programs.iter().any(|program| contains(before, program)) {
        return false;
    }
    let mut previous: &[u8] = b"";
    words(before).any(|word| {
        let (folder, name) = split_last_run(word, |byte| byte != b'/');
        // In `journalctl -u mysql` it is a flag's value.
        let is_value =
            matches!(std::mem::replace(&mut previous, word), b"-u" | b"--name" | b"--unit");
        let is_program = folder.is_empty() || folder.ends_with(b"bin/");
        is_program && !is_value && programs.iter().any(|program| program.as_bytes() == name)
    })
}

fn logs_in(before: &[u8]) -> bool {
    runs(before, &["login"]) && runs(before, &["docker", "podman", "helm", "az", "oc", "skopeo"])
}

/// `IDENTIFIED BY '…'`, with or without `WITH plugin`.
pub fn identified_by(spot: &Spot) -> Option<Found> {
    let mut rest = strip_word(spot.after, "identified ")?;
    if let Some(plugin) = strip_word(rest, "with ") {
        rest = split_run(plugin, |byte| byte != b' ').1.trim_ascii_start();
    }
    let by = strip_word(rest, "by ")?;
    let password = values::quoted(by).filter(|text| text.rest.is_some())?.content;
    // "The disk is identified by 'sda'" is a sentence.
    let is_sql = spot.after.starts_with(b"IDENTIFIED")
        || spot.before().contains(&b'@')
        || words(spot.before()).any(|word| matches!(word, b"create" | b"alter" | b"grant"));
    spot.secret(password, Kind::Password).filter(|_| is_sql && !values::is_placeholder(password))
}
