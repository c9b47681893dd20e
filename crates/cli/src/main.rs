//! The `tablegate` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    tablegate_cli::main(std::env::args_os(), tablegate::Loader::new()).into()
}
