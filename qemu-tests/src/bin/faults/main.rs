//! A random workload against a sequential reference, lost nodes, hangs and size: `faults CASE [SEED]`.
//!
//! Every node draws the same script from the seed, and does its own part of it. The runner also runs
//! the workload under each fault plan that can be survived.
#![cfg_attr(target_os = "none", no_std, no_main)]

mod bursts;
mod exchanges;
mod hangs;
mod history;
mod large;
mod late;
mod locks;
mod losses;
mod random;
mod reference;
mod rig;
mod segment;
mod window;
mod workload;

use hangs::*;
use history::*;
use large::*;
use late::*;
use locks::*;
use losses::*;
use qemu_tests::{Targets, suite};
use workload::*;

const LATE: &str = "only the simulator has this fault";
const TIMES_OUT: &str = "elsewhere it takes a time-out, and the launcher's tests run it";

suite! {
    every_layer_agrees_with_the_reference.shapes(&["3x2m", "1", "2"]);
    locks_are_granted_in_the_order_of_asking.shapes(&["3x2m"])
        .only(Targets::SIM, "only virtual time keeps the requests apart for certain");
    the_checker_refuses_histories_that_are_not_linearizable.shapes(&["1"]).seeds(1);

    every_call_that_needs_a_dead_node_names_it.shapes(&["2x2"]).faults("kill 1 after 1000 packets");
    the_others_go_on_after_a_death_at_any_point = go_on_after_a_loss.shapes(&["3x2"]).seeds(40)
        .faults("kill any after 60..9000 packets; reorder-queues 2us");
    the_others_go_on_after_two_deaths = go_on_after_a_loss.shapes(&["3x3"]).seeds(10)
        .faults("kill any after 900 packets; kill any after 900..930 packets; ring-slots 2");
    the_others_go_on_after_a_death_without_coherent_caches = go_on_after_a_loss.shapes(&["3x2"])
        .seeds(10).faults("kill any after 60..9000 packets; non-coherent")
        .only(Targets::SIM, "the simulator's seeds try many moments in little time");
    both_sides_of_a_partition_go_on = go_on_after_a_loss.shapes(&["3x2"]).seeds(20)
        .faults("partition 2-3 after 60..9000 packets");

    a_hang_names_each_wait.shapes(&["6"]).exits_with(1).prints(&WAITS)
        .only(Targets::SIM, TIMES_OUT);
    a_deadlock_names_holders_and_handlers.shapes(&["5"]).exits_with(1).prints(&DEADLOCK)
        .only(Targets::SIM, TIMES_OUT);
    a_deadlock_names_the_sharers.shapes(&["5"]).seeds(1).exits_with(1).prints(&SHARERS)
        .only(Targets::SIM, TIMES_OUT);
    a_hang_names_who_is_in_a_gate.shapes(&["3"]).seeds(1).exits_with(1).prints(&GATE)
        .only(Targets::SIM, TIMES_OUT);
    a_node_that_polls_tells_of_its_message.seeds(1).exits_with(1).prints(&SHARED)
        .only(Targets::SIM, "elsewhere it takes a time-out");
    a_handler_cannot_block = (|env| block(env, Inside::Handler)).shapes(&["1"]).seeds(1)
        .exits_with(101).prints(&BLOCKS);
    a_callback_cannot_block = (|env| block(env, Inside::Callback)).shapes(&["1"]).seeds(1)
        .exits_with(101).prints(&BLOCKS);
    posted_work_cannot_block = (|env| block(env, Inside::PostedWork)).shapes(&["1"]).seeds(1)
        .exits_with(101).prints(&BLOCKS);
    a_procedure_cannot_block = (|env| block(env, Inside::Procedure)).shapes(&["1"]).seeds(1)
        .exits_with(101).prints(&BLOCKS);

    a_source_is_read_when_its_completion_is_asked_for.seeds(1).faults("late-buffers").only(Targets::SIM, LATE);
    a_source_is_read_as_late_without_dma = a_source_is_read_when_its_completion_is_asked_for.seeds(1)
        .faults("late-buffers; no-put").only(Targets::SIM, LATE);
    a_result_is_written_when_its_completion_is_asked_for.seeds(1).faults("late-buffers").only(Targets::SIM, LATE);
    a_result_is_written_as_late_without_dma = a_result_is_written_when_its_completion_is_asked_for.seeds(1)
        .faults("late-buffers; no-get").only(Targets::SIM, LATE);
    a_window_reads_its_source_as_the_epoch_ends.faults("late-buffers").only(Targets::SIM, LATE);
    an_operation_that_nobody_asks_for_still_lands.faults("late-buffers").only(Targets::SIM, LATE);

    a_barrier_waits_for_the_last_node.shapes(&["3"]).seeds(1).sim_shapes(&["10x10x20x20"]).memory_mib(16);
}
