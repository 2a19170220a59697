//! Fits the `logs` grant to one command's operands.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use flowlink_proto::policy::LOG_PATHS;
use flowlink_sandbox::{Program, Rights, Sandbox, View, open_confined};

/// Each is an open file until the command has started.
const MOST_PUBLIC_OPERANDS: usize = 512;
/// Far more than the kernel would take as arguments.
const MOST_MATCHES: usize = 200_000;
/// After these, a word is a pattern for the program itself.
const TAKE_A_PATTERN: &[&str] =
    &["-e", "-path", "-ipath", "-wholename", "-iwholename", "-regex", "-iregex", "--exclude"];

/// Expands the globs that a sealed shell could not, and adds to the grant the operands that
/// anyone may read: `logs` alone cannot read `/etc/hosts`. It blocks.
pub fn prepare(sandbox: &Sandbox, view: Arc<View>, program: &mut Program) -> io::Result<Rights> {
    let sealed = Rights::Sealed(view.clone());
    let (cwd, argv) = (&program.cwd, &program.argv);
    let is_glob = |index: &usize| {
        let is_path_pattern = |word: &str| {
            word.contains('/') && word.contains(['*', '?', '[']) && !word.starts_with('-')
        };
        argv[*index].to_str().is_some_and(is_path_pattern)
            && !TAKE_A_PATTERN.iter().any(|flag| argv[index - 1] == *flag)
    };
    let mut globs: Vec<usize> = (1..argv.len()).filter(is_glob).collect();
    if !globs.is_empty() {
        // One that the shell could have expanded, and did not, was quoted.
        sandbox.with_file_rights(&sealed, || {
            globs.retain(|&index| matches(&argv[index], cwd).next().is_none());
            Ok(())
        })?;
        program.argv =
            sandbox.with_file_rights(&Rights::Logs(view.clone(), Arc::default()), || {
                let expand = |(index, word): (usize, &OsString)| {
                    let found: Vec<_> = if globs.contains(&index) {
                        matches(word, cwd).take(MOST_MATCHES).collect()
                    } else {
                        Vec::new()
                    };
                    if found.is_empty() { vec![word.clone()] } else { found }
                };
                Ok(argv.iter().enumerate().flat_map(expand).collect())
            })?;
    }

    let is_log = |path: &Path| {
        path.canonicalize().is_ok_and(|real| LOG_PATHS.iter().any(|logs| real.starts_with(logs)))
    };
    let operands = program.argv.iter().skip(1).map(|word| program.cwd.join(word));
    let own_program = Some(program.path.clone()).filter(|path| !path.starts_with("/usr/bin"));
    let wanted =
        own_program.into_iter().chain(operands).filter(|path| path.is_file() && !is_log(path));
    let wanted: Vec<PathBuf> = wanted.take(MOST_PUBLIC_OPERANDS).collect();
    if wanted.is_empty() {
        return Ok(Rights::Logs(view, Arc::default()));
    }
    let files = sandbox.with_file_rights(&sealed, || {
        let opened = wanted.iter().filter_map(|path| open_confined(path).ok());
        Ok(opened.filter(|file| file.metadata().is_ok_and(|file| file.is_file())).collect())
    })?;
    Ok(Rights::Logs(view, Arc::new(files)))
}

/// What bash would put in place of `word`.
fn matches<'a>(word: &'a OsString, cwd: &'a Path) -> impl Iterator<Item = OsString> + 'a {
    let is_relative = Path::new(word).is_relative();
    crate::files::expand(&Path::new(&glob::Pattern::escape(&cwd.to_string_lossy())).join(word)).map(
        move |path| path.strip_prefix(cwd).ok().filter(|_| is_relative).unwrap_or(&path).into(),
    )
}
