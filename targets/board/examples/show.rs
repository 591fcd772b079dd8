//! Prints all that a description says, with what it takes from its devicetree.

use std::process::ExitCode;

use kernel_rma_board::Description;

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: show DESCRIPTION");
        return 2.into();
    };
    match Description::read(path.as_ref()) {
        Ok(description) => println!("{description:#x?}"),
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
