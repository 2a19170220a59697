//! Man pages and shell completions, made from the command line's own declaration.

use std::{fs, io, path::Path};

use clap::Command;
use clap_complete::Shell;

/// Writes `man/`, `bash/`, `zsh/` and `fish/` beneath `directory`.
pub fn write_manuals(mut command: Command, directory: &Path) -> io::Result<()> {
    let folder =
        |name: &str| fs::create_dir_all(directory.join(name)).map(|()| directory.join(name));
    clap_mangen::generate_to(command.clone(), folder("man")?)?;
    let program = command.get_name().to_owned();
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut command, &program, folder(&shell.to_string())?)?;
    }
    Ok(())
}
