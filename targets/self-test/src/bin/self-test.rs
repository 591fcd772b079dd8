//! The self-test as an image for a board.
//!
//! Invariant: nothing else in the image uses the unit.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
kernel_rma_boot::entry!(|mut node| {
    use kernel_rma_hal::Environment;

    let board = node.board();
    let mut settings = kernel_rma_self_test::Settings::default();
    settings.place = board.place();
    settings.patience = board.wait_for_peers().unwrap_or(settings.patience);
    if let Err(error) = board.arguments().try_for_each(|argument| settings.apply(argument)) {
        board.print(format_args!("{error}"));
        return 2;
    }
    #[expect(unsafe_code, reason = "hands the test the unit")]
    // SAFETY: these are the board's registers, and nothing else in the image uses the unit.
    let outcome = unsafe {
        let print = |line: core::fmt::Arguments<'_>| board.print(line);
        kernel_rma_self_test::run(&board, board.registers(), node.arena(), &settings, &print)
    };
    match outcome {
        Ok(()) => board.print(format_args!("self-test passed")),
        Err(failure) => board.print(format_args!("self-test {failure}")),
    }
    outcome.is_err().into()
});

#[cfg(not(target_os = "none"))]
fn main() -> std::process::ExitCode {
    eprintln!("the self-test is for a bare-metal target: try `cargo xtask run self-test`");
    2.into()
}
