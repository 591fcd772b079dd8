//! Groups and collectives, against plain loops, under load, with slow members and with bad input.
#![cfg_attr(target_os = "none", no_std, no_main)]

mod bad_input;
mod checks;
mod groups;
mod overlap;
mod results;
mod rig;
mod room;
mod timeouts;

use bad_input::*;
use groups::*;
use overlap::*;
use qemu_tests::{Targets, suite};
use results::*;
use room::*;
use timeouts::*;

suite! {
    every_collective_matches_a_plain_loop
        .shapes(&["5", "1", "2", "8", "3mx2m"])
        .sim_shapes(&["4x3mx2", "13m"])
        .seeds(2);
    sums_and_broadcasts_hold_from_1_to_262144_elements.shapes(&["2", "5"]).seeds(1).memory_mib(64);
    collectives_work_on_reversed_strided_and_listed_groups.shapes(&["4x2"]).sim_shapes(&["3x5"]).seeds(1);
    two_slots_and_no_room_for_early_packets_lose_nothing.shapes(&["5", "2"]);
    elements_may_be_odd_in_size_or_longer_than_a_packet.shapes(&["3", "4"]).seeds(1);
    a_floating_point_sum_has_the_same_bits_whoever_is_late.shapes(&["6"]);
    no_member_leaves_a_barrier_before_the_last_has_entered.shapes(&["5"]);

    started_collectives_run_in_the_order_of_their_calls.shapes(&["3", "1"]);
    blocking_and_started_calls_meet_amid_other_traffic.shapes(&["2", "5"]).sim_shapes(&["4x2"]);
    overlapping_groups_work_at_once_in_any_order.shapes(&["3x2"]);
    two_cores_make_groups_and_reduce_at_once.shapes(&["3"]);
    a_freed_group_finishes_what_it_has_started.shapes(&["4"]);
    a_closure_reduces_in_rank_order_and_may_borrow.shapes(&["5"]).seeds(1);

    every_group_can_run_a_collective_at_once_in_any_order.shapes(&["3"]).seeds(1);
    a_full_queue_on_one_group_holds_up_no_other.shapes(&["2"]).seeds(1);
    a_member_that_is_short_of_scratch_memory_gets_the_same_results.shapes(&["5"]).sim_shapes(&["3x3"]).seeds(1);
    a_collective_with_no_scratch_memory_fails_on_all_members.shapes(&["3"]).seeds(1);
    a_start_that_waits_in_vain_for_a_record_names_the_setting
        .only(Targets::SIM, "it waits for five seconds")
        .seeds(1);
    the_layer_takes_the_memory_that_its_page_states.shapes(&["1"]).seeds(1);
    a_world_without_collectives_still_meets_and_agrees.shapes(&["5"]);

    a_split_ranks_by_key_and_then_as_before.shapes(&["7", "1"]);
    strided_splits_need_no_list.shapes(&["6"]).sim_shapes(&["10x10x3"]);
    a_subset_leaves_the_others_out.shapes(&["5"]);
    a_named_group_needs_no_agreement_and_its_name_comes_back.shapes(&["4"]);
    two_groups_merge_without_the_other_nodes.shapes(&["6"]);
    slots_are_reused_thousands_of_times.shapes(&["3"]).seeds(1);
    a_full_table_on_one_member_fails_all_and_leaks_nothing.shapes(&["3"]);

    a_time_out_names_the_peer_and_the_barrier_still_counts;
    a_time_out_gives_borrowed_memory_back.shapes(&["2", "5"]);
    a_time_out_gives_a_closure_back;
    a_time_out_in_mid_stream_writes_nothing_afterwards.memory_mib(64);

    different_sizes_fail_on_every_member_and_change_nothing.shapes(&["5", "2"]);
    different_calls_fail_on_every_member.shapes(&["5"]);
    a_block_that_two_members_disagree_on_fails_those_two.shapes(&["4"]);
    bad_arguments_are_refused_and_the_group_stays_usable.shapes(&["3"]);
    the_error_of_a_released_handle_reaches_a_flush;
    a_context_that_is_swapped_under_a_collective_aborts
        .except(Targets::SIM, "an abort would end the simulator itself")
        .exits_with(101)
        .prints(&["a context was swapped"]);
}
