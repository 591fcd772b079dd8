//! Windows and their epochs.
#![cfg_attr(target_os = "none", no_std, no_main)]

mod active;
mod flavours;
mod passive;
mod refusals;
mod timeouts;

use core::time::Duration;

use active::*;
use flavours::*;
use kernel_rma::group::Members;
use kernel_rma::hal::Device;
use kernel_rma::{
    Capacity, Environment, Error, ErrorKind, Node, Options, Progress, Rank, Result, Sizes, World,
};
use passive::*;
use qemu_tests::{Targets, suite};
use refusals::*;
use timeouts::*;

suite! {
    a_put_lands_only_after_a_slow_targets_fence.seeds(8);
    a_put_lands_only_after_a_slow_targets_post.seeds(8);
    fences_keep_rounds_apart.shapes(&["1", "2", "5"]).sim_shapes(&["4x4x4"]).seeds(8);
    fences_keep_rounds_apart_beyond_the_table_of_peers = (|env| fence_rounds(env, 2)).shapes(&["5"]);
    changing_groups_post_and_start.shapes(&["1", "2", "5"]).sim_shapes(&["40"]).seeds(8);
    groups_post_and_start_beyond_the_table_of_peers = (|env| post_rounds(env, 2)).shapes(&["5"]);
    a_fence_that_timed_out_names_the_laggard_and_goes_on;
    exclusive_locks_exclude_every_other_kind.shapes(&["1", "4"]).seeds(12);
    readers_of_each_other_pass_the_writers_that_wait_for_them.shapes(&["4"]);
    lock_all_holds_more_targets_than_its_table.shapes(&["6"]).seeds(8);
    the_table_of_locks_grows.shapes(&["6"]).sim_shapes(&["200"]).seeds(1);
    a_target_that_only_syncs_sees_a_put;
    every_ticket_is_drawn_once.shapes(&["4"]);
    started_operations_complete_by_handle_or_flush;
    threads_share_an_epoch;
    threads_may_write_and_read_one_range.shapes(&["1"]);
    members_may_expose_nothing.shapes(&["1", "4"]);
    sizes_and_units_are_the_targets.shapes(&["4"]).sim_shapes(&["40"]);
    arena_memory_takes_the_raw_calls;
    private_memory_takes_the_raw_calls.except(Targets::SIM, "the model cannot reach a stack");
    a_dynamic_window_follows_attach_and_detach.seeds(8);
    a_dynamic_window_holds_a_thousand_ranges.seeds(1);
    a_shared_window_is_one_block.shapes(&["1", "4"]);
    a_window_outlives_its_listed_group.shapes(&["4"]);
    thousands_of_windows_come_and_go.seeds(1).except(Targets::QEMU, "it takes too long there");
    the_state_machine_refuses_what_mpi_calls_erroneous;
    an_access_past_the_end_changes_nothing;
    the_null_rank_and_empty_accesses_do_nothing;
    a_creation_that_fails_on_one_member_fails_on_all.shapes(&["3"]);
    a_forgotten_guard_leaves_its_epoch_open;
    a_refusal_outlasts_a_fence_and_a_close_that_time_out
        .except(Targets::DIRECT, "a fence after direct accesses hears of no refusal");
    a_shared_block_is_not_freed_under_a_dropped_windows_receive
        .only(Targets::DIRECT, "only there do nodes share memory");
}

const FIRST: Rank = Rank(0);
const SECOND: Rank = Rank(1);

/// A world on rings of two slots, with two operations in flight and two windows.
fn cramped<E: Environment>(env: &mut E, peers: usize) -> Result<&'static World<E::Device>> {
    let node = Node::open(env, Options::new().ring_slots(2))?;
    let context = node.context(0, Sizes::new().operations(2), env.arena())?;
    World::new(context, Capacity::new().windows(2).window_peers(peers), env.arena())
}

/// The node `step` ranks up.
fn up(world: &World<impl Device>, step: u32) -> Rank {
    Rank((world.rank().0 + step) % world.nodes())
}

fn only(node: Rank) -> Result<Members<'static>> {
    Members::strided(node, 1, 1)
}

fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(Error::kind)
}

fn set_timeout(world: &World<impl Device>, timeout: Option<Duration>) {
    world.context().lock(|context| context.set_timeout(timeout));
}

/// Serves peers for a while.
fn dawdle(world: &World<impl Device>) {
    set_timeout(world, Some(Duration::from_millis(20)));
    assert_eq!(kind(world.context().wait_until(|_| false)), Some(ErrorKind::TimedOut));
    set_timeout(world, None);
}
