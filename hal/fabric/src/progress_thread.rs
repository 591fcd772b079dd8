//! The thread that serves the network while the program does not poll it.
//!
//! A rank therefore answers its peers even while it computes, and one that stays silent is lost.

use std::thread;
use std::time::{Duration, Instant};

use crate::Loss;
use crate::engine::Engine;
use crate::ofi::unless_exiting;
use crate::shared_engine::{SharedEngine, TICK, sleep_time};

/// How often the silence of peers is checked.
const CHECK: Duration = Duration::from_millis(100);
/// The most silence that one check counts, so that a job that was suspended as a whole loses no rank.
const LONGEST_COUNT: Duration = Duration::from_millis(250);

/// Runs until the network fails, or the process exits.
pub(crate) fn run(engine: &SharedEngine, timeout: Option<Duration>) -> Option<Loss> {
    let mut checked = Instant::now();
    loop {
        let elapsed = checked.elapsed();
        if elapsed >= CHECK {
            checked += elapsed;
            let count = |engine: &mut Engine| check(engine, elapsed.min(LONGEST_COUNT), timeout);
            if let Some(loss) = unless_exiting(|| engine.with(count))? {
                return Some(loss);
            }
        }
        if engine.was_polled() {
            thread::sleep(TICK);
            continue;
        }
        let has_more = unless_exiting(|| engine.with(Engine::progress))?;
        engine.delegate_requests();
        if !has_more {
            thread::sleep(sleep_time(unless_exiting(|| engine.prepare_to_sleep())?));
        }
    }
}

fn check(engine: &mut Engine, elapsed: Duration, timeout: Option<Duration>) -> Option<Loss> {
    engine.progress();
    engine.report_if_left();
    let loss = if engine.is_watching() { engine.links.check(elapsed, timeout) } else { None };
    engine.flush();
    loss
}
