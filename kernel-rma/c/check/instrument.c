/* The functions that GCC and Clang call for each load and store under -fsanitize=thread.
 *
 * Each instruction has a slot that holds the rows of bytes that it has touched. An access inside the
 * last row, next to it or at the start of the next ends here, or on x86-64 already in inline.h. Any
 * other goes to the library: see kernel-rma/check/src/record/slots.rs. */

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "slot.h"

#define SLOTS RMA_CHECK_SLOTS
#define SITE ((uintptr_t)__builtin_return_address(0))

enum kind { READ, WRITE, POLL, WORD, ATOMIC };

/* slots.rs explains the fields. */
struct slot {
    uintptr_t site, start, end, limit, stride, row, first, run;
};

void rma_check_access(struct slot *own, struct slot *spare, uintptr_t site, uintptr_t address,
                      size_t len, enum kind);
void rma_check_flush(void);

/* Each instruction has a slot of its own. One that walks several rows at once, as in a stencil's
 * inner loop, also takes some of a group of spare slots. The program exports the table, so that a
 * shared object needs no room for its own among the thread's variables. */
enum { GROUP = 16 };
#define GROUP_OF(index) ((index) % (SLOTS / GROUP))
__thread struct {
    struct slot own[SLOTS], spares[SLOTS / GROUP][GROUP];
    /* For each instruction, the spare that it has used last. For each spare, the one that came next. */
    unsigned char latest[SLOTS], successors[SLOTS / GROUP][GROUP];
} rma_check_slots __attribute__((aligned(64)));

#ifdef __x86_64__
#include <cpuid.h>

extern __thread __typeof__(rma_check_slots) rma_check_local_slots
    __attribute__((alias("rma_check_slots"), visibility("hidden")));

_Static_assert(sizeof(struct slot) == RMA_CHECK_SLOT_BYTES &&
                   offsetof(struct slot, site) == RMA_CHECK_SITE &&
                   offsetof(struct slot, start) == RMA_CHECK_START &&
                   offsetof(struct slot, end) == RMA_CHECK_END &&
                   offsetof(struct slot, limit) == RMA_CHECK_LIMIT &&
                   offsetof(struct slot, stride) == RMA_CHECK_STRIDE &&
                   offsetof(struct slot, row) == RMA_CHECK_ROW,
               "inline.h counts on this layout");

/* For inline.h, `rma_check_jump` must leave all vector registers as they are. */
#pragma GCC push_options
#pragma GCC target("general-regs-only")

static bool has_xsave(void) {
    /* Zero until the processor has been asked. */
    static unsigned features;
    unsigned known = __atomic_load_n(&features, __ATOMIC_RELAXED), other[3];
    if (!known) {
        __cpuid(1, other[0], other[1], known, other[2]);
        __atomic_store_n(&features, known, __ATOMIC_RELAXED);
    }
    return known & bit_OSXSAVE;
}

static __attribute__((noinline)) void enter_library(struct slot *own, struct slot *spare, uintptr_t site,
                                                    uintptr_t at, size_t len, enum kind kind) {
    /* The parts of XSAVE's area for SSE, AVX and AVX-512, where they end, and where its header is. */
    enum { VECTORS = 0xe6, WORDS = 2688 / 8, HEADER = 512 / 8 };
    _Alignas(64) volatile uint64_t saved[WORDS];
    bool extended = has_xsave();
    for (int i = HEADER; i < HEADER + 8; i++)
        saved[i] = 0;
    if (extended)
        __asm__ volatile("xsave64 %0" : "+m"(saved) : "a"(VECTORS), "d"(0) : "memory");
    else
        __asm__ volatile("fxsave64 %0" : "+m"(saved) : : "memory");
    rma_check_access(own, spare, site, at, len, kind);
    if (extended)
        __asm__ volatile("xrstor64 %0" : : "m"(saved), "a"(VECTORS), "d"(0) : "memory");
    else
        __asm__ volatile("fxrstor64 %0" : : "m"(saved) : "memory");
}
#else
#define enter_library rma_check_access
#endif

#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

/* Adds an access to the slot's rows, if it can. Another thread may close the slot at any time. */
static inline bool extend(struct slot *slot, uintptr_t site, uintptr_t at, size_t len, enum kind kind) {
    uintptr_t start = slot->start, end = slot->end;
    if (slot->site != site || at < start)
        return false;
    if (at + len <= end)
        return true;
    if (at + len > slot->limit) {
        if (kind != READ && kind != WRITE)
            return false;
        if (at > end) {
            if (at != start + slot->stride || end - start != slot->row)
                return false;
            PUBLISH(slot->start, at);
        }
    }
    PUBLISH(slot->end, at + len);
    return true;
}

/* Adds an access to a slot's one row if it lies just below that. If it lies above, and the row has
 * at least `shortest` bytes, it begins a second row. */
static inline bool grow(struct slot *slot, uintptr_t site, uintptr_t at, size_t len, size_t shortest) {
    uintptr_t start = slot->start, end = slot->end;
    if (slot->site != site || slot->stride || slot->limit)
        return false;
    if (at + len == start) {
        PUBLISH(slot->start, at);
    } else if (at > end && end - start >= shortest) {
        slot->first = start, slot->row = end - start;
        PUBLISH(slot->stride, at - start);
        PUBLISH(slot->start, at);
        PUBLISH(slot->end, at + len);
    } else {
        return false;
    }
    return true;
}

/* Finds a slot for an access, or has the library open one. Gives the spare that it has chosen. */
static __attribute__((noinline)) unsigned search(uintptr_t at, uintptr_t site, size_t index, size_t len,
                                                 enum kind kind) {
    struct slot *own = &rma_check_slots.own[index], *group = rma_check_slots.spares[GROUP_OF(index)];
    unsigned latest = rma_check_slots.latest[index], vacant = (latest + 1) % GROUP;
    for (unsigned i = 0; i < GROUP; i++)
        if (extend(&group[i], site, at, len, kind))
            return i;
    bool is_plain = kind == READ || kind == WRITE;
    if (is_plain && grow(own, site, at, len, 0))
        return latest;
    for (unsigned i = 0; is_plain && i < GROUP; i++) {
        /* A short row in a spare is one of several that go on side by side. */
        if (grow(&group[i], site, at, len, 3 * len))
            return i;
        if (!group[i].site)
            vacant = i;
    }
    enter_library(own, &group[vacant], site, at, len, kind);
    return vacant;
}

/* An access that the fast path has not taken. */
void rma_check_jump(uintptr_t at, uintptr_t site, size_t index, size_t len, enum kind kind) {
    if (len == 0 || extend(&rma_check_slots.own[index], site, at, len, kind))
        return;
    unsigned char *latest = &rma_check_slots.latest[index];
    unsigned char *next = &rma_check_slots.successors[GROUP_OF(index)][*latest];
    if (!extend(&rma_check_slots.spares[GROUP_OF(index)][*next], site, at, len, kind))
        *next = search(at, site, index, len, kind);
    *latest = *next;
}

#ifdef __x86_64__
#pragma GCC pop_options
#endif

/* `place` chooses the slot. A call and its argument take eight bytes or more, so the calls of one
 * loop seldom share one. */
static inline __attribute__((always_inline)) void
touch_in(uintptr_t place, uintptr_t site, const volatile void *pointer, size_t len, enum kind kind) {
    uintptr_t at = (uintptr_t)pointer, index = place / 8 % SLOTS;
    /* A slot is known by its site alone, so the stores of a call that also loads need another.
     * No call is shorter than two bytes, so this one has the same line. */
    site -= kind != READ && kind != POLL;
    if (!extend(&rma_check_slots.own[index], site, at, len, kind))
        rma_check_jump(at, site, index, len, kind);
}

/* An access by the caller of the enclosing function. A call that makes two has a slot for each. */
#define TOUCH(at, len, kind) touch_in(SITE, SITE, at, len, kind)
#define TOUCH_TOO(at, len, kind) touch_in(SITE + SLOTS * 4, SITE, at, len, kind)

void __tsan_init(void) {}
void __tsan_func_entry(void *caller) { (void)caller; }
void __tsan_func_exit(void) {}
void __tsan_ignore_thread_begin(void) {}
void __tsan_ignore_thread_end(void) {}

/* Loads and stores. A volatile word is a flag: other ranks may poll it, and it may poll theirs. */

#define ACCESS(name, len, kind) \
    void __tsan_##name##len(void *at) { TOUCH(at, len, kind); }
#define ACCESSES(len, if_read, if_written)     \
    ACCESS(read, len, READ)                    \
    ACCESS(write, len, WRITE)                  \
    ACCESS(unaligned_read, len, READ)          \
    ACCESS(unaligned_write, len, WRITE)        \
    ACCESS(volatile_read, len, if_read)        \
    ACCESS(volatile_write, len, if_written)    \
    ACCESS(unaligned_volatile_read, len, READ) \
    ACCESS(unaligned_volatile_write, len, WRITE)

ACCESSES(1, POLL, WORD)
ACCESSES(2, POLL, WORD)
ACCESSES(4, POLL, WORD)
ACCESSES(8, POLL, WORD)
ACCESSES(16, READ, WRITE)

void __tsan_read_range(void *at, size_t len) { TOUCH(at, len, READ); }
void __tsan_write_range(void *at, size_t len) { TOUCH(at, len, WRITE); }
void __tsan_vptr_read(void **at) { TOUCH(at, sizeof *at, READ); }

void __tsan_vptr_update(void **at, void *table) {
    if (*at != table)
        TOUCH(at, sizeof *at, WRITE);
}

/* Atomics, which these functions must also carry out. Each is as strong as any order that is asked. */

#define ORDER __ATOMIC_SEQ_CST
#define UPDATE(bits, name, builtin)                                                \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t *at,       \
                                                uint##bits##_t value, int order) { \
        (void)order;                                                               \
        TOUCH(at, sizeof *at, ATOMIC);                                             \
        value = builtin(at, value, ORDER);                                         \
        TOUCH_TOO(at, sizeof *at, POLL);                                           \
        return value;                                                              \
    }
#define EXCHANGE(bits, name, result, expected_type, expected_at, answer)                      \
    result __tsan_atomic##bits##_compare_exchange_##name(                                     \
        volatile uint##bits##_t *at, expected_type expected, uint##bits##_t value,            \
        int order, int failure_order) {                                                       \
        (void)order, (void)failure_order;                                                     \
        TOUCH(at, sizeof *at, ATOMIC);                                                        \
        bool done = __atomic_compare_exchange_n(at, expected_at, value, false, ORDER, ORDER); \
        TOUCH_TOO(at, sizeof *at, POLL);                                                      \
        return answer;                                                                        \
    }
#define ATOMICS(bits)                                                                         \
    uint##bits##_t __tsan_atomic##bits##_load(const volatile uint##bits##_t *at, int order) { \
        (void)order;                                                                          \
        TOUCH(at, sizeof *at, POLL);                                                          \
        return __atomic_load_n(at, ORDER);                                                    \
    }                                                                                         \
    void __tsan_atomic##bits##_store(volatile uint##bits##_t *at, uint##bits##_t value,       \
                                     int order) {                                             \
        (void)order;                                                                          \
        TOUCH(at, sizeof *at, ATOMIC);                                                        \
        __atomic_store_n(at, value, ORDER);                                                   \
    }                                                                                         \
    UPDATE(bits, exchange, __atomic_exchange_n)                                               \
    UPDATE(bits, fetch_add, __atomic_fetch_add)                                               \
    UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                               \
    UPDATE(bits, fetch_and, __atomic_fetch_and)                                               \
    UPDATE(bits, fetch_or, __atomic_fetch_or)                                                 \
    UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                               \
    UPDATE(bits, fetch_nand, __atomic_fetch_nand)                                             \
    EXCHANGE(bits, strong, int, uint##bits##_t *, expected, done)                             \
    EXCHANGE(bits, weak, int, uint##bits##_t *, expected, done)                               \
    EXCHANGE(bits, val, uint##bits##_t, uint##bits##_t, &expected, ((void)done, expected))

ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

void __tsan_atomic_thread_fence(int order) { (void)order, __atomic_thread_fence(ORDER); }
void __tsan_atomic_signal_fence(int order) { (void)order; }

#include "wrappers.h"
