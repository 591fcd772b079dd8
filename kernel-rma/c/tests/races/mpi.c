/* Races in MPI, on three ranks. */
#include <mpi.h>
#include <stdatomic.h>

#include "planted.h"

#define WORLD MPI_COMM_WORLD
enum { SIDE = 64, INTS = SIDE * SIDE, FLAG = INTS - 1 };

static MPI_Win win;
/* The elements 0, 2, 4 and 6. */
static MPI_Datatype evens;
static int rank, *memory, buffer[INTS], one = 1;

static void tell(int peer) { MPI_Send(NULL, 0, MPI_INT, peer, 0, WORLD); }

static void hear(int peer) { MPI_Recv(NULL, 0, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE); }

// CASE source_reused: local completion of the MPI_Put before the store
static void source_reused(void) {
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Put(buffer, 100, MPI_INT, 1, 0, 100, MPI_INT, win); // RACE
        if (fixed)
            MPI_Win_flush_local(1, win);
        else
            MPI_Win_flush(2, win);
        buffer[99] = 7; // RACE
    }
    MPI_Win_unlock_all(win);
}

// CASE source_freed: local completion of the MPI_Rput
static void source_freed(void) {
    MPI_Request request;
    int *block = calloc(8, sizeof *block);
    MPI_Win_lock_all(0, win);
    MPI_Rput(block, 8, MPI_INT, 0, 8 * rank, 8, MPI_INT, win, &request); // RACE
    if (fixed)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(block); // RACE
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
}

// CASE text_formatted_again: local completion of the MPI_Put before the store
static void text_formatted_again(void) {
    char text[2][16] = {{0}};
    MPI_Win_fence(0, win);
    for (int i = 0; i < 2; i++) {
        char *line = text[fixed ? i : 0];
        snprintf(line, sizeof *text, "part %d", i); // RACE
        MPI_Put(line, 16, MPI_CHAR, 0, 8 * rank + 4 * i, 16, MPI_CHAR, win); // RACE
    }
    MPI_Win_fence(0, win);
}

// CASE text_printed_early: local completion of the MPI_Get before the load
static void text_printed_early(void) {
    char text[16] = "";
    MPI_Win_fence(0, win);
    MPI_Get(text, 16, MPI_CHAR, 0, 0, 16, MPI_CHAR, win); // RACE
    if (fixed)
        MPI_Win_fence(0, win);
    printf("%d, %.1f and %Lf: [%s]\n", rank, 0.5, 1.5L, text); // RACE
    MPI_Win_fence(0, win);
}

// CASE block_read_early: local completion of the MPI_Iallgatherv before the load
static void block_read_early(void) {
    int counts[] = {1, 1, 1}, places[] = {0, 2, 4};
    MPI_Request it;
    MPI_Iallgatherv(&one, 1, MPI_INT, buffer, counts, places, MPI_INT, WORLD, &it); // RACE
    /* The gaps between the blocks are free. */
    used = buffer[fixed ? 3 : 4]; // RACE
    MPI_Wait(&it, MPI_STATUS_IGNORE);
}

// CASE result_copied_early: local completion of the MPI_Get before the load
static void result_copied_early(void) {
    int copy[40];
    MPI_Win_fence(0, win);
    MPI_Get(buffer, 40, MPI_INT, 0, 0, 40, MPI_INT, win); // RACE
    if (fixed)
        MPI_Win_fence(0, win);
    memcpy(copy, buffer, sizeof copy); // RACE
    used = copy[rank];
    MPI_Win_fence(0, win);
}

// CASE missing_flush: remote completion of the MPI_Put before rank 0 synchronises with rank 1
static void missing_flush(void) {
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Put(&one, 1, MPI_INT, 1, 5, 1, MPI_INT, win); // RACE
        (fixed ? MPI_Win_flush : MPI_Win_flush_local)(1, win);
        tell(1);
    } else if (rank == 1) {
        hear(0);
        used = memory[5]; // RACE
    }
    MPI_Barrier(WORLD);
    MPI_Win_unlock_all(win);
}

// CASE flush_of_another_window: remote completion of the MPI_Put
static void flush_of_another_window(void) {
    MPI_Win other;
    MPI_Win_create(buffer, sizeof buffer, 1, MPI_INFO_NULL, WORLD, &other);
    MPI_Win_lock_all(0, win), MPI_Win_lock_all(0, other);
    MPI_Put(&one, 1, MPI_INT, (rank + 1) % 3, 0, 1, MPI_INT, win); // RACE
    MPI_Put(&one, 1, MPI_INT, (rank + 1) % 3, 0, 1, MPI_INT, other);
    MPI_Win_flush_all(fixed ? win : other);
    MPI_Barrier(WORLD);
    used = memory[0]; // RACE
    MPI_Win_unlock_all(win), MPI_Win_unlock_all(other);
    MPI_Win_free(&other);
}

// CASE all_put_to_one_element: race on rank 0, in bytes 12..16 of the window from MPI_Win_allocate
static void all_put_to_one_element(void) {
    MPI_Win_lock(fixed ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, win);
    MPI_Put(&rank, 1, MPI_INT, 0, 3, 1, MPI_INT, win); // RACE
    MPI_Win_unlock(0, win);
}

/* A column is put while the owner writes all of the matrix but one column. */
// CASE column_and_rows: in bytes 28..32 of the window
static void column_and_rows(void) {
    MPI_Datatype column;
    MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Put(buffer, SIDE, MPI_INT, 1, fixed ? 8 : 7, 1, column, win); // RACE
    for (int i = 0; i < INTS; i++)
        if (i % SIDE != 8)
            memory[i] = i; // RACE
    MPI_Win_fence(0, win);
    MPI_Type_free(&column);
}

/* The checker must not forget a store, however many follow it. */
// CASE old_store: in bytes 400..404 of the window
static void old_store(void) {
    if (rank == 1) {
        memory[100] = 1; // RACE
        if (fixed)
            tell(0);
        for (unsigned i = 0, at = 1; i < 40000; i++, at = at * 1664525 + 1013904223)
            memory[101 + (at >> 21)] += 1;
    } else if (rank == 0 && fixed) {
        hear(1);
    }
    /* The root of a broadcast learns nothing of the others. */
    MPI_Bcast(buffer, INTS, MPI_INT, 0, WORLD);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        MPI_Get(buffer, 1, MPI_INT, 1, 100, 1, MPI_INT, win); // RACE
        MPI_Win_unlock(1, win);
    }
}

// CASE complete_without_wait: remote completion of the MPI_Put
static void complete_without_wait(void) {
    MPI_Group all, peer;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){!rank}, &peer);
    if (rank == 0) {
        MPI_Win_start(peer, 0, win);
        MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, win); // RACE
        MPI_Win_complete(win);
        tell(1);
    } else if (rank == 1) {
        memory[0] = 2;
        MPI_Win_post(peer, 0, win);
        hear(0);
        if (fixed)
            MPI_Win_wait(win);
        used = memory[0]; // RACE
        if (!fixed)
            MPI_Win_wait(win);
    }
}

// CASE flag_overtakes_data: remote completion of the MPI_Put
static void flag_overtakes_data(void) {
    int flag = 0;
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Put(buffer, 10, MPI_INT, 1, 0, 10, MPI_INT, win); // RACE
        if (fixed)
            MPI_Win_flush(1, win);
        MPI_Accumulate(&one, 1, MPI_INT, 1, FLAG, 1, MPI_INT, MPI_REPLACE, win);
        MPI_Win_flush(1, win);
    } else if (rank == 1) {
        while (!flag) {
            MPI_Fetch_and_op(NULL, &flag, MPI_INT, 1, FLAG, MPI_NO_OP, win);
            MPI_Win_flush(1, win);
        }
        used = memory[9]; // RACE
    }
    MPI_Win_unlock_all(win);
}

// CASE polling_on_a_put: as the target of MPI_Put
static void polling_on_a_put(void) {
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_flush(1, win);
        if (fixed)
            MPI_Accumulate(&one, 1, MPI_INT, 1, FLAG, 1, MPI_INT, MPI_SUM, win);
        else
            MPI_Put(&one, 1, MPI_INT, 1, FLAG, 1, MPI_INT, win); // RACE
        MPI_Win_flush(1, win);
    } else if (rank == 1) {
        while (!*(volatile int *)&memory[FLAG]) // RACE
            MPI_Win_sync(win);
        if (fixed)
            memory[FLAG] = memory[0];
    }
    MPI_Win_unlock_all(win);
}

// CASE accumulates_of_two_types: only if their elements have one type and line up
static void accumulates_of_two_types(void) {
    MPI_Datatype type = fixed || rank == 0 ? MPI_INT : MPI_FLOAT;
    MPI_Win_fence(0, win);
    MPI_Accumulate(buffer, 4, type, 2, rank, 4, type, MPI_SUM, win); // RACE
    MPI_Win_fence(0, win);
}

// CASE accumulates_of_two_operations: only if they have one operation
static void accumulates_of_two_operations(void) {
    MPI_Op op = fixed || rank == 0 ? MPI_SUM : MPI_PROD;
    MPI_Win_fence(0, win);
    MPI_Accumulate(&one, 1, MPI_INT, 2, 0, 1, MPI_INT, op, win); // RACE
    MPI_Win_fence(0, win);
}

// CASE receive_read_early: local completion of the MPI_Irecv
static void receive_read_early(void) {
    MPI_Request request;
    MPI_Irecv(buffer, INTS, MPI_INT, (rank + 2) % 3, 1, WORLD, &request); // RACE
    MPI_Send(memory, INTS, MPI_INT, (rank + 1) % 3, 1, WORLD);
    MPI_Barrier(WORLD);
    if (fixed)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    used = buffer[0]; // RACE
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* A synchronous send tells its sender that the receive has been posted. A standard one does not. */
// CASE standard_send_as_an_answer: an order between the two
static void standard_send_as_an_answer(void) {
    if (rank == 1) {
        memory[0] = 3; // RACE
        hear(0);
    } else if (rank == 0) {
        (fixed ? MPI_Ssend : MPI_Send)(NULL, 0, MPI_INT, 1, 0, WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        MPI_Get(buffer, 1, MPI_INT, 1, 0, 1, MPI_INT, win); // RACE
        MPI_Win_unlock(1, win);
    }
}

// CASE dynamic_window: of the window from MPI_Win_attach
static void dynamic_window(void) {
    MPI_Win dynamic;
    MPI_Aint addresses[3], own = (MPI_Aint)buffer;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &dynamic);
    MPI_Win_attach(dynamic, buffer, sizeof buffer);
    MPI_Allgather(&own, 1, MPI_AINT, addresses, 1, MPI_AINT, WORLD);
    MPI_Win_fence(0, dynamic);
    if (rank == 0)
        MPI_Put(&one, 1, MPI_INT, 1, addresses[1] + 4, 1, MPI_INT, dynamic); // RACE
    ((char *)buffer)[fixed ? 8 : 7] = 1; // RACE
    MPI_Win_fence(0, dynamic);
    MPI_Win_free(&dynamic);
}

// CASE neighbours_memory: an order between the two
// SHARES MEMORY
static void neighbours_memory(void) {
    MPI_Win shared;
    int *own;
    MPI_Win_allocate_shared(2 * sizeof *own, sizeof *own, MPI_INFO_NULL, WORLD, &own, &shared);
    own[0] = own[1] = 0;
    MPI_Barrier(WORLD);
    if (rank == 1) {
        own[2] = 5; // RACE
        atomic_store((atomic_int *)&own[3], 1);
    } else if (rank == 2) {
        while (fixed && !atomic_load((atomic_int *)&own[1]))
            MPI_Win_sync(shared);
        used = own[0]; // RACE
    }
    MPI_Win_free(&shared);
}

// CASE packed_too_early: as the buffer of MPI_Pack
static void packed_too_early(void) {
    char packed[64];
    int position = 0;
    MPI_Win_fence(0, win);
    MPI_Get(buffer, 4, MPI_INT, 0, 0, 4, MPI_INT, win); // RACE
    MPI_Pack(&buffer[fixed ? 4 : 3], 4, MPI_INT, packed, sizeof packed, &position, WORLD); // RACE
    MPI_Win_fence(0, win);
}

// CASE unpacked_into_a_target: in bytes 16..20 of the window
static void unpacked_into_a_target(void) {
    int position = 0;
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Put(&one, 1, MPI_INT, 1, fixed ? 3 : 4, 1, MPI_INT, win); // RACE
    MPI_Unpack(buffer, sizeof buffer, &position, memory, 1, evens, WORLD); // RACE
    MPI_Win_fence(0, win);
}

// CASE compared_value_changed: local completion of the MPI_Compare_and_swap before the store
static void compared_value_changed(void) {
    MPI_Win_lock_all(0, win);
    MPI_Compare_and_swap(&one, &buffer[0], &buffer[1], MPI_INT, 0, 0, win); // RACE
    MPI_Win_flush_local(fixed ? 0 : 1, win);
    buffer[0] = 5; // RACE
    /* One variable for the value to compare with and the result is no race. */
    MPI_Compare_and_swap(&one, &buffer[2], &buffer[2], MPI_INT, 0, 0, win);
    MPI_Win_unlock_all(win);
}

// CASE memory_given_back: as the buffer of MPI_Free_mem
static void memory_given_back(void) {
    int *block;
    MPI_Alloc_mem(400, MPI_INFO_NULL, &block);
    MPI_Win_fence(0, win);
    MPI_Put(&block[99], 1, MPI_INT, 0, rank, 1, MPI_INT, win); // RACE
    if (fixed)
        MPI_Win_fence(0, win);
    MPI_Free_mem(block); // RACE
    MPI_Win_fence(0, win);
}

// CASE gathered_in_place: local completion of the MPI_Igather before the load
static void gathered_in_place(void) {
    MPI_Request it;
    MPI_Igather(rank ? &one : MPI_IN_PLACE, 1, MPI_INT, buffer, 1, MPI_INT, 0, WORLD, &it); // RACE
    /* The root's own block is only read. */
    used = buffer[fixed ? 0 : 2]; // RACE
    MPI_Wait(&it, MPI_STATUS_IGNORE);
}

// CASE own_block_changed: local completion of the MPI_Iallgather before the store
static void own_block_changed(void) {
    MPI_Request it;
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_INT, buffer, 2, MPI_INT, WORLD, &it); // RACE
    buffer[fixed ? 6 : 2 * rank + 1] = 1; // RACE
    MPI_Wait(&it, MPI_STATUS_IGNORE);
}

// CASE scattered_in_place: local completion of the MPI_Iscatter before the store
static void scattered_in_place(void) {
    MPI_Request it;
    MPI_Iscatter(buffer, 1, MPI_INT, rank ? memory : MPI_IN_PLACE, 1, MPI_INT, 0, WORLD, &it); // RACE
    buffer[fixed ? 3 : 2] = 1; // RACE
    MPI_Wait(&it, MPI_STATUS_IGNORE);
}

// CASE reduced_and_scattered_in_place: local completion of the MPI_Ireduce_scatter_block before the load
static void reduced_and_scattered_in_place(void) {
    MPI_Request it;
    MPI_Ireduce_scatter_block(MPI_IN_PLACE, buffer, 2, MPI_INT, MPI_SUM, WORLD, &it); // RACE
    used = buffer[fixed ? 6 : 1]; // RACE
    MPI_Wait(&it, MPI_STATUS_IGNORE);
}

// CASE scattered_result_read_early: local completion of the MPI_Ibcast before the load
static void scattered_result_read_early(void) {
    MPI_Request it;
    MPI_Ibcast(buffer, 1, evens, 0, WORLD, &it); // RACE
    used = buffer[fixed ? 5 : 6]; // RACE
    MPI_Wait(&it, MPI_STATUS_IGNORE);
    used = buffer[6];
}

// CASE scattered_source_reused: local completion of the MPI_Ialltoall before the store
static void scattered_source_reused(void) {
    MPI_Request it;
    MPI_Ialltoall(buffer, 1, evens, memory, 4, MPI_INT, WORLD, &it); // RACE
    buffer[fixed ? 8 : 9] = 1; // RACE
    MPI_Wait(&it, MPI_STATUS_IGNORE);
    buffer[9] = 2;
}

// CASE reduced_locally_too_early: as the buffer of MPI_Reduce_local
static void reduced_locally_too_early(void) {
    MPI_Win_fence(0, win);
    MPI_Get(buffer, 4, MPI_INT, 0, 0, 4, MPI_INT, win); // RACE
    if (fixed)
        MPI_Win_fence(0, win);
    MPI_Reduce_local(buffer, &buffer[4], 4, MPI_INT, MPI_SUM); // RACE
    MPI_Win_fence(0, win);
}

// CASE buffered_send_of_a_result: as the buffer of MPI_Bsend
static void buffered_send_of_a_result(void) {
    static char room[100 + MPI_BSEND_OVERHEAD];
    MPI_Buffer_attach(room, sizeof room);
    MPI_Win_fence(0, win);
    MPI_Get(buffer, 1, MPI_INT, 0, 0, 1, MPI_INT, win); // RACE
    MPI_Bsend(&buffer[fixed], 1, MPI_INT, rank, 0, WORLD); // RACE
    MPI_Win_fence(0, win);
    MPI_Recv(buffer, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

// CASE source_sorted: local completion of the MPI_Put before the store
static void source_sorted(void) {
    MPI_Win_fence(0, win);
    MPI_Put(buffer, 8, MPI_INT, 0, 8 * rank, 8, MPI_INT, win); // RACE
    qsort(&buffer[fixed ? 8 : 7], 8, sizeof *buffer, ascending); // RACE
    MPI_Win_fence(0, win);
}

/* The loop runs down through rows of a matrix, and leaves out their first elements. */
// CASE backward_sweep: in bytes 516..520 of the window
static void backward_sweep(void) {
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Get(buffer, 1, MPI_INT, 1, 2 * SIDE + !fixed, 1, MPI_INT, win); // RACE
    for (int row = SIDE - 1; row >= 0; row--)
        for (int i = SIDE - 1; i > 0; i--)
            memory[row * SIDE + i] = i; // RACE
    MPI_Win_fence(0, win);
}

/* The loop begins in memory that no operation uses, skips some, and runs on into some that one does. */
// CASE overrun_into_a_source: local completion of the MPI_Put before the store
static void overrun_into_a_source(void) {
    MPI_Win_fence(0, win);
    MPI_Put(&buffer[500], 8, MPI_INT, 0, 8 * rank, 8, MPI_INT, win); // RACE
    for (int i = 0; i < 500 + !fixed; i += i < 100 ? 10 : 1)
        buffer[i] = i; // RACE
    MPI_Win_fence(0, win);
}

// CASE source_on_the_stack: local completion of the MPI_Put before the return from the call
static __attribute__((noinline)) void put_and_return(void) {
    int halo[] = {rank, rank};
    MPI_Put(halo, 2, MPI_INT, 0, 2 * rank, 2, MPI_INT, win); // RACE
    if (fixed)
        MPI_Win_flush_local(0, win);
}

static void source_on_the_stack(void) {
    MPI_Win_lock_all(0, win);
    put_and_return(); // RACE
    MPI_Win_unlock_all(win);
}

// CASE copy_next_to_its_source: as the target of MPI_Get
/* One call that both loads and stores, each time in other places. */
static __attribute__((noinline)) void copy(int *to, const int *from) {
    static volatile size_t len = sizeof *to;
    memcpy(to, from, len); // RACE
    used = *(volatile int *)&one;
}

static void copy_next_to_its_source(void) {
    int spare = 0;
    MPI_Win_fence(0, win);
    if (rank == 0) {
        MPI_Get(buffer, 1, MPI_INT, 1, 1, 1, MPI_INT, win); // RACE
    } else if (rank == 1 && fixed) {
        copy(&memory[64], &spare), copy(&memory[0], &spare), copy(&spare, &memory[1]);
    } else if (rank == 1) {
        copy(&spare, &memory[64]), copy(&memory[1], &memory[0]);
    }
    MPI_Win_fence(0, win);
}

/* In the first steps no operation has used the buffer. */
// CASE source_from_a_later_step_on: local completion of the MPI_Put before the store
static void source_from_a_later_step_on(void) {
    for (volatile int step = 0; step < 3; step++) {
        MPI_Win_fence(0, win);
        if (step == 2)
            MPI_Put(&buffer[8 * fixed], 8, MPI_INT, 0, 8 * rank, 8, MPI_INT, win); // RACE
        buffer[3] = step; // RACE
    }
    MPI_Win_fence(0, win);
}

/* The loop takes up where it left off, and only in the last step reaches the source. */
// CASE overrun_in_a_later_step: local completion of the MPI_Put before the store
static void overrun_in_a_later_step(void) {
    for (volatile int step = 0; step < 3; step++) {
        MPI_Win_fence(0, win);
        MPI_Put(&buffer[299 + fixed], 8, MPI_INT, 0, 8 * rank, 8, MPI_INT, win); // RACE
        for (int i = 100 * step, end = i + 100; i < end; i++)
            buffer[i] = i; // RACE
    }
    MPI_Win_fence(0, win);
}

/* The job ends in the failure that the race causes, before any further call. */
// CASE failure_after_the_race: local completion of the MPI_Get
static void failure_after_the_race(void) {
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Get(buffer, 1, MPI_INT, 1, 0, 1, MPI_INT, win); // RACE
        if (fixed)
            MPI_Win_flush(1, win);
        used = buffer[0]; // RACE
        if (!fixed)
            MPI_Abort(WORLD, 1);
    }
    MPI_Win_unlock_all(win);
}

int main(int argc, char **argv) {
    choose(argc, argv);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Win_allocate(sizeof buffer, sizeof *buffer, MPI_INFO_NULL, WORLD, &memory, &win);
    MPI_Type_vector(4, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    memset(memory, 0, sizeof buffer);
    MPI_Barrier(WORLD);
    OFFER(source_reused);
    OFFER(source_freed);
    OFFER(text_formatted_again);
    OFFER(text_printed_early);
    OFFER(block_read_early);
    OFFER(result_copied_early);
    OFFER(missing_flush);
    OFFER(flush_of_another_window);
    OFFER(all_put_to_one_element);
    OFFER(column_and_rows);
    OFFER(old_store);
    OFFER(complete_without_wait);
    OFFER(flag_overtakes_data);
    OFFER(polling_on_a_put);
    OFFER(accumulates_of_two_types);
    OFFER(accumulates_of_two_operations);
    OFFER(receive_read_early);
    OFFER(standard_send_as_an_answer);
    OFFER(dynamic_window);
    OFFER(neighbours_memory);
    OFFER(packed_too_early);
    OFFER(unpacked_into_a_target);
    OFFER(compared_value_changed);
    OFFER(memory_given_back);
    OFFER(gathered_in_place);
    OFFER(own_block_changed);
    OFFER(scattered_in_place);
    OFFER(reduced_and_scattered_in_place);
    OFFER(scattered_result_read_early);
    OFFER(scattered_source_reused);
    OFFER(reduced_locally_too_early);
    OFFER(buffered_send_of_a_result);
    OFFER(source_sorted);
    OFFER(backward_sweep);
    OFFER(overrun_into_a_source);
    OFFER(source_from_a_later_step_on);
    OFFER(overrun_in_a_later_step);
    OFFER(source_on_the_stack);
    OFFER(copy_next_to_its_source);
    OFFER(failure_after_the_race);
    CHECK(found);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
