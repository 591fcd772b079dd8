//! Global memory: segments, counters, mutexes, remote calls and domains.
#![cfg_attr(target_os = "none", no_std, no_main)]

mod calls;
mod counters;
mod direct;
mod domains;
mod mutexes;
mod segments;
mod support;

use calls::*;
use counters::*;
use direct::*;
use domains::*;
use mutexes::*;
use qemu_tests::{Targets, suite};
use segments::*;

suite! {
    members_have_unequal_sizes_addresses_and_tables.shapes(&["1", "5"]).sim_shapes(&["4x4x4"]);
    a_failure_on_one_member_fails_on_all_and_loses_nothing.shapes(&["3"]);
    memory_that_one_member_cannot_open_is_closed_on_all.shapes(&["3"]);
    free_completes_puts_and_leaves_the_segment_stale.shapes(&["3"]);
    a_free_that_timed_out_goes_on;
    a_mapped_part_takes_strips_and_refuses_one_past_its_end.shapes(&["2"])
        .only(Targets::DIRECT, "only there is a peer's memory mapped");
    overlapping_subgroups_have_their_own_segments_and_mutexes.shapes(&["5"]);
    thousands_of_rounds_leave_the_tables_empty = (|env| churn(env, 2000))
        .seeds(1).except(Targets::QEMU, "it takes too long there");
    rounds_past_the_table_size_leave_it_empty = (|env| churn(env, 40)).shapes(&["3"]);
    allocated_memory_comes_back_for_ever.shapes(&["2"]).seeds(1);

    each_value_of_a_counter_is_drawn_once.shapes(&["1", "5"]);

    a_mutex_excludes_on_rings_of_two_slots.shapes(&["1", "5"]).seeds(20).sim_shapes(&["4x4x2"]);
    waiters_get_a_mutex_in_order_of_arrival.shapes(&["5"]).seeds(8);
    a_try_takes_only_a_free_mutex.shapes(&["3"]);
    a_node_holds_and_awaits_many_mutexes.shapes(&["3"]);
    the_table_of_waits_grows.seeds(1);
    a_wrong_mutex_or_a_wrong_holder_is_refused.shapes(&["3"]);
    waiters_that_time_out_pass_the_mutex_on.shapes(&["4"]).seeds(8);
    freeing_ends_the_waits_for_a_held_mutex.shapes(&["3"]);
    a_hand_over_needs_no_help_from_the_home.shapes(&["3"])
        .only(Targets::DIRECT, "only there is the home's memory mapped");

    requests_and_replies_of_every_length_arrive_whole.shapes(&["1", "3"]).seeds(6);
    many_calls_to_one_node_run_in_each_callers_order.shapes(&["5"]).seeds(8);
    a_call_that_cannot_be_served_names_the_cause_and_overruns_nothing;
    a_call_that_timed_out_leaves_its_buffers_alone;

    ranks_map_to_domains_and_back.shapes(&["1", "5"]);
}
