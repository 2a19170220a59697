//! Starts processes and opens files under Landlock and seccomp.
