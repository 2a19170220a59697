//! The `flowlink-agent` program.

fn main() -> std::process::ExitCode {
    flowlink_agent::main()
}
