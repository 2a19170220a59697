//! Spots the calls in Python, Perl, Ruby, PHP and JavaScript that plainly do more than compute.

use flowlink_proto::Level;

use super::{Effect, until};
use crate::{catalogue::Role, value::UNKNOWN};

const RUNS: &[&str] = &[
    "Popen",
    "call",
    "check_call",
    "check_output",
    "execSync",
    "getoutput",
    "passthru",
    "popen",
    "run",
    "shell_exec",
    "spawnSync",
    "system",
];
const REMOVES_TREE: &[&str] = &["remove_tree", "rm_r", "rm_rf", "rmSync", "rmdirSync", "rmtree"];
const REMOVES: &[&str] = &["os.remove", "os.rmdir", "File.delete", "unlink", "unlinkSync"];
const WRITES: &[&str] = &[
    "File.write",
    "file_put_contents",
    "os.makedirs",
    "os.mkdir",
    "os.rename",
    "shutil.move",
    "writeFileSync",
    "write_text",
];
const CONNECTS: &[&str] = &[
    "Socket",
    "TCPSocket",
    "create_connection",
    "fetch",
    "fsockopen",
    "requests.get",
    "requests.post",
    "socket",
    "urlopen",
    "urlretrieve",
];
const DECODES: &[&str] =
    &["atob", "b64decode", "base64_decode", "decode_base64", "decompress", "fromhex", "urlopen"];

pub fn effects(code: &str) -> Vec<Effect> {
    let mut effects = Vec::new();
    let (mut evaluates, mut decodes) = (false, false);
    let mut rest = code;
    while let Some(c) = rest.chars().next() {
        let length =
            rest.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).unwrap_or(rest.len());
        if length == 0 {
            rest = &rest[c.len_utf8()..];
            if "'\"`".contains(c) {
                let (text, after) = until(rest, c);
                effects
                    .extend((c == '`' && !text.contains("${")).then(|| Effect::Runs(text.into())));
                rest = after;
            }
            continue;
        }
        let (name, after) = rest.split_at(length);
        rest = after;
        let is = |names: &[&str]| {
            names.contains(&name) || names.contains(&name.rsplit('.').next().unwrap_or(name))
        };
        evaluates |= is(&["eval", "exec"]);
        decodes |= is(DECODES);
        if after.trim_start_matches(' ').starts_with(['(', '"', '\'']) || is(&["unlink"]) {
            effects.extend(call(is, after));
        }
    }
    if is_fork_bomb(code) {
        effects.push(Effect::blocks("fork bomb"));
    }
    if evaluates && decodes {
        effects.push(Effect::asks(Level::L3, "runs decoded or downloaded text as code"));
    }
    effects
}

fn is_fork_bomb(code: &str) -> bool {
    const BOMBS: &[&str] = &[
        "forkwhile",
        "loopdofork",
        "loopfork",
        "while1fork",
        "while1osfork",
        "while1pcntlfork",
        "whileTrueosfork",
        "whiletruepcntlfork",
    ];
    let letters: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    BOMBS.iter().any(|bomb| letters.contains(bomb))
}

fn call(is: impl Fn(&[&str]) -> bool, arguments: &str) -> Option<Effect> {
    let texts = leading_strings(arguments);
    let path = texts.first().map_or_else(|| UNKNOWN.to_string(), |&path| path.to_owned());
    let opens_to_write =
        texts.get(1).is_some_and(|mode| mode.len() < 4 && mode.contains(['w', 'a', '+', 'x']));
    Some(match () {
        () if (is(RUNS) || is(&["exec"])) && !texts.is_empty() => Effect::Runs(texts.join(" ")),
        () if is(REMOVES_TREE) => Effect::Changes { role: Role::Remove, path, recursive: true },
        () if is(REMOVES) => Effect::changes(Role::Remove, path),
        () if is(WRITES) || (is(&["open", "fopen"]) && opens_to_write) => {
            Effect::changes(Role::Edit, path)
        }
        () if is(&["chmod", "chown"]) => Effect::changes(Role::Attrs, path),
        () if is(&["open", "fopen", "readFileSync", "file_get_contents", "File.read"]) => {
            Effect::Reads(path)
        }
        () if is(CONNECTS) => Effect::asks(Level::L7, "opens a network connection from a script"),
        () if is(&["os.kill", "os.killpg", "os.fork", "os.setuid"]) => {
            Effect::asks(Level::L7, "controls processes from a script")
        }
        () => return None,
    })
}

/// The string literals that a call's arguments start with.
fn leading_strings(mut rest: &str) -> Vec<&str> {
    let mut texts = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', '(', '[', ']', ',']);
        let Some(quote) = rest.chars().next().filter(|c| "'\"".contains(*c)) else { return texts };
        let (text, after) = until(&rest[1..], quote);
        texts.push(text);
        rest = after;
    }
}
