//! Runs each model, and shows that it can fail.

use std::env;
use std::process::Command;

const WEAKENED: &str = "RMA_LOOM_WEAKENED";

/// The model must hold, and must fail once every ordering is relaxed and every fence left out. The
/// second run has a process of its own, since a model that fails may abort.
fn check(name: &str, model: fn()) {
    if env::var_os(WEAKENED).is_some() {
        core::model::weaken();
        return core::model::check(model);
    }
    core::model::check(model);
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", name, "--nocapture"]).env(WEAKENED, "1").env("RUST_BACKTRACE", "0");
    let report = String::from_utf8(again.output().unwrap().stderr).unwrap();
    let found = ["Causality violation", "deadlock", "a torn read"]
        .iter()
        .any(|fault| report.contains(fault));
    assert!(found, "with no ordering at all, the model finds no race and no lost wake:\n{report}");
}

macro_rules! models {
    ($($module:ident { $($model:ident)* })*) => {$(
        mod $module {
            $(#[test]
            fn $model() {
                let name = concat!(stringify!($module), "::", stringify!($model));
                super::check(name, kernel_rma_loom::$module::$model);
            })*
        }
    )*};
}

models! {
    accumulate_lock { holders_exclude_one_another_and_leave_it_free }
    inbox { each_writers_items_arrive_once_and_in_order }
    queue_lock { writers_take_turns readers_and_a_writer_take_turns the_head_withdraws_behind_readers }
    region { a_pinned_region_is_not_closed }
    shared {
        each_senders_packets_arrive_whole_and_in_order
        a_packet_wakes_its_reader
        room_wakes_a_sender
        a_revocation_waits_for_a_guard
        a_revocation_waits_for_a_pin
    }
    torus {
        the_unit_reads_whole_packets
        the_driver_reads_whole_packets
        a_run_of_lost_nodes_is_of_one_page
        a_core_wakes_another
    }
    window { a_fence_parts_two_epochs an_access_lies_between_post_and_wait }
}
