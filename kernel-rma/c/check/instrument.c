/* The functions that GCC and Clang call for each load and store under -fsanitize=thread.
 *
 * Each instruction has a slot that holds the rows of bytes that it has touched. An access inside the
 * last row, just behind it or at the start of the next ends here. Any other goes to the library: see
 * kernel-rma/check/src/record/slots.rs. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A call and its argument take eight bytes or more, so the calls of one loop seldom share a slot. */
#define SLOTS 512
#define SITE ((uintptr_t)__builtin_return_address(0))

enum kind { READ, WRITE, POLL, WORD, ATOMIC };

struct slot {
    uintptr_t site, start, end, stride, row, run, unused[2];
};

void rma_check_access(struct slot *own, struct slot *spare, uintptr_t site, uintptr_t address,
                      size_t len, enum kind);
void rma_check_flush(void);

_Static_assert(sizeof(struct slot) == 8 * sizeof(uintptr_t), "the assembly below counts on it");
/* Each instruction has a slot of its own. One that walks several rows at once, as in a stencil's
 * inner loop, also gets a spare slot for each stretch of memory that it is in. */
static __thread struct slot slots[SLOTS], spares[SLOTS];
#define STRETCH 2048

/* Adds an access to the slot's rows, if it can. Another thread may close the slot at any time. */
static inline bool extend(struct slot *slot, uintptr_t site, uintptr_t at, size_t len, enum kind kind) {
    uintptr_t start = slot->start, end = slot->end;
    if (slot->site != site || at < start)
        return false;
    if (at + len <= end)
        return true;
    if (kind != READ && kind != WRITE)
        return false;
    if (at > end) {
        if (at != start + slot->stride || end - start != slot->row)
            return false;
        slot->start = at;
    }
    __atomic_store_n(&slot->end, at + len, __ATOMIC_RELEASE);
    return true;
}

static __attribute__((noinline)) void jump(uintptr_t at, uintptr_t site, size_t index, size_t len,
                                           enum kind kind) {
    struct slot *spare = &spares[(index + at / STRETCH * 37) % SLOTS];
    if (!extend(spare, site, at, len, kind) && !extend(&slots[index], site, at, len, kind))
        rma_check_access(&slots[index], spare, site, at, len, kind);
}

/* `place` chooses the slot. */
static inline __attribute__((always_inline)) void
touch_in(uintptr_t place, uintptr_t site, const volatile void *pointer, size_t len, enum kind kind) {
    uintptr_t at = (uintptr_t)pointer, eighths = place & (SLOTS - 1) * 8;
#ifdef __x86_64__
    if (kind == READ || kind == WRITE) {
        /* The start of `extend`, in half the instructions that a compiler makes of it.
         * An access that follows the last takes one branch, and costs little more than an empty call. */
        uintptr_t table;
        __asm__("mov slots@gottpoff(%%rip), %0" : "=r"(table));
        __asm__ goto("mov %%fs:(%0,%1,8), %%r10; xor %3, %%r10\n"
                     "mov %%fs:16(%0,%1,8), %%r11; xor %2, %%r11\n"
                     "or %%r10, %%r11; jnz %l[not_next]\n"
                     "mov %4, %%fs:16(%0,%1,8)"
                     :
                     : "r"(table), "r"(eighths), "r"(at), "r"(site), "r"(at + len)
                     : "r10", "r11", "cc", "memory"
                     : not_next);
        return;
    not_next:
        /* Nothing is negative if the site is the same, and the row has all of the access. */
        __asm__ goto("mov %%fs:(%0,%1,8), %%r10; xor %4, %%r10; neg %%r10\n"
                     "mov %%fs:16(%0,%1,8), %%r11; sub %3, %%r11; or %%r11, %%r10\n"
                     "mov %2, %%r11; sub %%fs:8(%0,%1,8), %%r11; or %%r11, %%r10; js %l[elsewhere]"
                     :
                     : "r"(table), "r"(eighths), "r"(at), "r"(at + len), "r"(site)
                     : "r10", "r11", "cc", "memory"
                     : elsewhere);
        return;
    }
elsewhere:
#else
    if (extend(&slots[eighths / 8], site, at, len, kind))
        return;
#endif
    jump(at, site, eighths / 8, len, kind);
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
