//! The `flowlink` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    // `flowlink up` runs this same executable as its agent.
    if flowlink_agent::is_invoked() {
        return flowlink_agent::main();
    }
    flowlink::main()
}
