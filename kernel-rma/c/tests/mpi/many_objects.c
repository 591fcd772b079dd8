/* Memory is the only limit on windows, requests, attached ranges and MPI's other objects. The parts
 * make more than the tables that the library starts with can hold. `many_objects PART COUNT` runs
 * one part at another size. */
// test: nodes=2 blackhole="skip='it takes too long in a simulator'"
#include "common.h"

/* A count for Linux, where the device has 8,192 regions, and one for a bare node, where it has 256. */
#if defined(__linux__) && !defined(KERNEL_RMA_SIM)
#define MANY(hosted, bare) (hosted)
#else
#define MANY(hosted, bare) (bare)
#endif

enum flavour { CREATE, ALLOCATE, SHARED, DYNAMIC };

static void *array(int count, size_t each) {
    void *memory = calloc(count, each);
    CHECK(memory);
    return memory;
}

static void windows(MPI_Comm all, enum flavour flavour, int count) {
    MPI_Comm comm;
    int me, members;
    if (flavour == SHARED) MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    else MPI_Comm_dup(all, &comm);
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    int next = (me + 1) % members, previous = (me + members - 1) % members;
    MPI_Win *win = array(count, sizeof *win);
    int *own = array(count, sizeof *own), **base = array(count, sizeof *base);
    MPI_Aint mine, theirs;
    MPI_Get_address(own, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, previous, 0, &theirs, 1, MPI_AINT, next, 0, comm, MPI_STATUS_IGNORE);

    EACH(i, count) {
        base[i] = &own[i];
        if (flavour == CREATE) MPI_Win_create(base[i], sizeof(int), 1, MPI_INFO_NULL, comm, &win[i]);
        if (flavour == ALLOCATE) MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, comm, &base[i], &win[i]);
        if (flavour == SHARED) MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, comm, &base[i], &win[i]);
        if (flavour == DYNAMIC) MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win[i]);
        if (flavour == DYNAMIC) MPI_Win_attach(win[i], base[i], sizeof(int));
        *base[i] = 0;
    }
    EACH(i, count) {
        MPI_Aint at = flavour == DYNAMIC ? MPI_Aint_add(theirs, i * sizeof(int)) : 0;
        int value = i + me, one = 1, old = -1;
        MPI_Win_fence(0, win[i]);
        MPI_Put(&value, 1, MPI_INT, next, at, 1, MPI_INT, win[i]);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win[i]);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win[i]);
        MPI_Fetch_and_op(&one, &old, MPI_INT, next, at, MPI_SUM, win[i]);
        MPI_Win_unlock(next, win[i]);
        CHECK_EQ(old, value);
    }
    MPI_Barrier(comm);
    EACH(i, count) {
        MPI_Win_sync(win[i]);
        CHECK_EQ(*base[i], i + previous + 1);
        MPI_Win_free(&win[i]);
    }
    MPI_Comm_free(&comm);
    free(win), free(own), free(base);
}

static void created(int count) { windows(WORLD, CREATE, count); }
static void allocated(int count) { windows(WORLD, ALLOCATE, count); }
static void shared(int count) { windows(WORLD, SHARED, count); }
static void dynamic(int count) { windows(WORLD, DYNAMIC, count); }

/* These need no peer, so many are quick on a busy machine too. */
static void alone(int count) { EACH(flavour, DYNAMIC + 1) windows(MPI_COMM_SELF, flavour, count); }

/* Attached ranges first take all the device's regions, so these windows lie beyond its table. */
static void beyond_the_device(int count) {
    static char bytes[MANY(8192, 256)];
    MPI_Win filler;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &filler);
    EACH(i, LENGTH(bytes)) MPI_Win_attach(filler, &bytes[i], 1);
    EACH(flavour, DYNAMIC + 1) windows(WORLD, flavour, count);
    MPI_Win_free(&filler);
}

static void requests(int count) {
    int *memory = array(count, sizeof(int)), *data = array(count, sizeof(int));
    MPI_Request *request = array(count, sizeof *request);
    MPI_Win win;
    MPI_Win_create(memory, count * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &win);
    if (rank == 1) {
        MPI_Win_lock_all(0, win);
        EACH(i, count) {
            data[i] = 3 * i + 1;
            MPI_Rput(&data[i], 1, MPI_INT, 0, i, 1, MPI_INT, win, &request[i]);
        }
        MPI_Waitall(count, request, MPI_STATUSES_IGNORE);
        MPI_Win_flush(0, win);
        memset(data, 0, count * sizeof(int));
        EACH(i, count) MPI_Rget(&data[i], 1, MPI_INT, 0, i, 1, MPI_INT, win, &request[i]);
        MPI_Win_unlock_all(win);
        MPI_Waitall(count, request, MPI_STATUSES_IGNORE);
        EACH(i, count) CHECK_EQ(data[i], 3 * i + 1);
    }
    MPI_Win_free(&win);
    free(memory), free(data), free(request);
}

/* Every other int is attached, in a scrambled order. Both ranks then make windows, although the free
 * entries of their region tables alternate. */
static void ranges_in(int *memory, int count) {
    MPI_Win win, more[3];
    MPI_Aint mine, theirs;
    int peer = 1 - rank;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
#define SCRAMBLED(i) (&memory[2 * ((i) * 1000003LL % count)])
    EACH(i, 2 * count) memory[i] = i + rank;
    EACH(i, count) MPI_Win_attach(win, SCRAMBLED(i), sizeof(int));
    MPI_Get_address(memory, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, peer, 0, &theirs, 1, MPI_AINT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < count; i += 1 + count / 40) {
        MPI_Aint at = MPI_Aint_add(theirs, 2 * i * sizeof(int));
        int seen = -1;
        CHECK(MPI_Get(&seen, 1, MPI_INT, peer, at + sizeof(int), 1, MPI_INT, win) != MPI_SUCCESS);
        CHECK_EQ(MPI_Get(&seen, 1, MPI_INT, peer, at, 1, MPI_INT, win), MPI_SUCCESS);
        CHECK_EQ(MPI_Win_flush(peer, win), MPI_SUCCESS);
        CHECK_EQ(seen, 2 * i + peer);
    }
    CHECK_EQ(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    EACH(i, count) if (i % 2 == rank) CHECK_EQ(MPI_Win_detach(win, SCRAMBLED(i)), MPI_SUCCESS);
    CHECK(MPI_Win_detach(win, SCRAMBLED(rank)) != MPI_SUCCESS);
    EACH(i, LENGTH(more)) MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &more[i]);
    EACH(i, LENGTH(more)) MPI_Win_free(&more[i]);
    CHECK_EQ(MPI_Win_free(&win), MPI_SUCCESS);
}

static void private_ranges(int count) {
    int *memory = array(count, 2 * sizeof(int));
    ranges_in(memory, count);
    free(memory);
}

static void mapped_ranges(int count) {
    int *memory;
    MPI_Alloc_mem(count * 2 * sizeof(int), MPI_INFO_NULL, &memory);
    ranges_in(memory, count);
    MPI_Free_mem(memory);
}

static void others(int count) {
    struct { MPI_Datatype type; MPI_Info info; MPI_Group group; int key; } *made = array(count, sizeof *made);
    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    EACH(i, count) {
        MPI_Type_contiguous(i + 1, MPI_CHAR, &made[i].type);
        MPI_Info_create(&made[i].info);
        MPI_Group_incl(all, 1, &(int){i % size}, &made[i].group);
        MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &made[i].key, NULL);
    }
    EACH(i, count) {
        int bytes, member;
        MPI_Type_size(made[i].type, &bytes);
        MPI_Group_translate_ranks(made[i].group, 1, &(int){0}, all, &member);
        CHECK(bytes == i + 1 && member == i % size);
        MPI_Type_free(&made[i].type);
        MPI_Info_free(&made[i].info);
        MPI_Group_free(&made[i].group);
        MPI_Win_free_keyval(&made[i].key);
    }
    MPI_Group_free(&all);
    free(made);
}

int main(int argc, char **argv) {
#define PART(name, count) {#name, name, count}
    static const struct { const char *name; void (*run)(int); int count; } parts[] = {
        PART(created, 2),
        PART(allocated, 2),
        PART(shared, 2),
        PART(dynamic, 2),
        PART(alone, MANY(5000, 200)),
        PART(beyond_the_device, 20),
        PART(requests, MANY(70000, 2000)),
        PART(private_ranges, MANY(20000, 1000)),
        PART(mapped_ranges, MANY(10000, 1000)),
        PART(others, MANY(10000, 500)),
    };
    int ran = 0;
    start();
    EACH(i, LENGTH(parts)) {
        if (argc > 2 && strcmp(argv[1], parts[i].name) != 0) continue;
        parts[i].run(argc > 2 ? atoi(argv[2]) : parts[i].count);
        ran++;
    }
    CHECK(ran > 0);
    MPI_Finalize();
    return 0;
}
