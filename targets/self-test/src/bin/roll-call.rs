//! The smallest image that starts as a program does: it waits for the other boards, and says what
//! it has found.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
kernel_rma_boot::entry!(|mut node| {
    use kernel_rma_hal::{Device, Environment, Options};

    let (board, free) = (node.board(), node.arena().addresses());
    board.banks().for_each(|bank| board.print(format_args!("RAM {bank:#x?}")));
    board.print(format_args!("the arena is {free:#x?}"));
    while let Some(other) = node.next_bank() {
        board.print(format_args!("also free: {:#x?}", other.addresses()));
    }
    let second = node.spawn(&|| ()).map_or("there is none", |()| "it runs");
    node.join();
    board.print(format_args!("a second core: {second}"));
    board.arguments().for_each(|argument| board.print(format_args!("argument {argument:?}")));
    let opened = node.open(Options::new());
    match &opened {
        Ok(unit) => board.print(format_args!("node {} of {} is up", unit.rank(), unit.topology())),
        Err(error) => board.print(format_args!("error: {error}")),
    }
    opened.is_err().into()
});

#[cfg(not(target_os = "none"))]
fn main() -> std::process::ExitCode {
    eprintln!("the roll call is for a bare-metal target: try `cargo xtask run roll-call`");
    2.into()
}
