//! How the layers call the race checker. Without the feature `check`, these macros leave no code.
//!
//! Each layer's `race.rs` turns its calls into the checker's events. It is told before anything that
//! a peer could see, and after anything that this node has learnt.

/// Calls a hook.
macro_rules! note {
    ($hook:expr) => {
        #[cfg(checked)]
        $hook;
    };
}

/// Runs the body of a call that starts an operation. `$start` gives a `region::race::Call`.
#[cfg(checked)]
macro_rules! noted {
    ($start:expr, $body:expr) => {
        $start.run(|| $body)
    };
}

#[cfg(not(checked))]
macro_rules! noted {
    ($start:expr, $body:expr) => {
        $body
    };
}
