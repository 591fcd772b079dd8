//! Put, get, accumulate and atomics over layouts.

#![cfg_attr(target_os = "none", no_std, no_main)]

mod addresses;
mod atomics;
mod builder;
mod flow;
mod forged;
mod layouts;
mod overlap;
mod random;
mod refusals;
mod rig;

use qemu_tests::{Targets, suite};
use {
    addresses::*, atomics::*, builder::*, flow::*, forged::*, layouts::*, overlap::*, random::*,
    refusals::*,
};

/// On one node, the origin is its own target.
const ONE_OR_TWO: &[&str] = &["2", "1"];
const NEVER_WAITS: &str = "nothing waits for the owner of mapped memory";

suite! {
    blocks_in_descending_order_accumulate_as_a_loop_does.shapes(ONE_OR_TWO);
    old_values_come_back_in_order_between_untouched_gaps.shapes(ONE_OR_TWO);
    unequal_block_counts_leave_nothing_in_flight;
    a_thousand_blocks_finish_with_four_in_flight = (|env| a_thousand_blocks_finish(env, 4));
    a_thousand_blocks_finish_with_one_in_flight = (|env| a_thousand_blocks_finish(env, 1));
    the_padding_of_pairs_is_never_touched.shapes(ONE_OR_TWO);
    a_put_spares_the_rest_of_its_cache_line.quirks("non-coherent");

    random_operations_equal_a_plain_loop = (|env| random_operations(env, false, 1))
        .shapes(ONE_OR_TWO);
    random_operations_equal_it_on_the_smallest_tables = (|env| random_operations(env, true, 2));
    random_operations_equal_it_without_coherent_caches = (|env| random_operations(env, false, 3))
        .faults("non-coherent");

    a_wide_element_is_never_torn.shapes(&["3"]);
    a_fetch_sees_the_accumulates_queued_before_it;
    each_old_value_of_a_counter_appears_once.shapes(&["4"]).sim_shapes(&["4x4"]);
    no_update_is_lost_beside_long_accumulates.shapes(&["3"]);
    compare_and_swap_works_on_every_width.shapes(ONE_OR_TWO);
    an_added_type_accumulates_once_its_target_knows_it;
    a_flag_follows_its_data;

    a_source_is_free_at_local_completion;
    ten_thousand_handles_complete_in_reverse;
    one_handle_counts_ten_thousand_operations;
    a_stalled_target_holds_up_no_call = (|env| stall(env, false)).shapes(&["3"])
        .except(Targets::DIRECT, NEVER_WAITS);
    a_stalled_target_holds_up_no_other = (|env| stall(env, true)).shapes(&["3"])
        .except(Targets::DIRECT, NEVER_WAITS)
        .except(Targets::TORUS, "the unit has one injection ring for all targets");
    a_time_out_gives_borrowed_memory_back.except(Targets::DIRECT, NEVER_WAITS);
    long_blocks_need_no_help_from_the_target
        .except(Targets::NO_DIRECT, "there the target's CPU moves every byte");

    a_world_serves_only_the_reductions_that_it_names;
    worlds_that_differ_in_a_layer_say_which = (|env| differ(env, Difference::Layer)).shapes(&["3"]);
    worlds_that_differ_in_a_reduction_say_which = (|env| differ(env, Difference::Reduction));
    a_world_with_every_reduction_differs_from_a_list = (|env| differ(env, Difference::Every));

    the_null_rank_and_no_bytes_do_nothing;
    a_last_block_out_of_range_changes_no_byte.shapes(ONE_OR_TWO);
    bad_input_is_named_and_changes_nothing.shapes(ONE_OR_TWO);
    a_refused_flag_or_put_writes_neither.shapes(ONE_OR_TWO);
    a_flush_reports_what_no_handle_has_heard;

    contiguous_copies_that_overlap_are_moves.shapes(&["1"]);
    other_overlaps_are_refused_and_change_nothing.shapes(&["1"]);
    a_source_may_be_its_own_target_or_sink.shapes(ONE_OR_TWO);
    interleaved_sides_do_not_overlap.shapes(&["1"]);

    truncated_and_forged_requests_are_refused;
    truncated_and_forged_contiguous_requests_are_refused;
    mutated_requests_stay_inside_their_region;
    forged_replies_stay_inside_their_sink;

    raw_memory_may_lie_below_its_origin.shapes(ONE_OR_TWO);
    absolute_addresses_work_while_they_are_exposed.shapes(ONE_OR_TWO);
    offsets_past_four_gibibytes_reach_the_right_bytes.memory_mib(5 << 10)
        .only(Targets::HOST, "it needs sparse memory");
}
