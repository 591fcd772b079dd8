/* The functions that GCC calls for a program's atomics, on cores that have no compare-and-swap.

   Each takes one lock, which the tile's two cores share. So every one is sequentially consistent,
   whatever order its caller asks for. */
#include <stdbool.h>
#include <stdint.h>

static volatile uint32_t held;

static void lock(void)
{
    uint32_t was_held;
    /* `amoswap.w`, which -march cannot name without the rest of the A extension. It also empties the
       core's L0 cache (the vendor's MemoryOrdering.md, "Atomics"). */
    do
        __asm__ volatile(".insn r 0x2f, 2, 0x04, %0, %1, %2"
                         : "=r"(was_held)
                         : "r"(&held), "r"(1)
                         : "memory");
    while (was_held);
}

/* One core's stores reach L1 in order, so only the compiler has to be held back. */
static void unlock(void)
{
    __asm__ volatile("" : : : "memory");
    held = 0;
}

/* A function that replaces `old` by `new_value`, and returns `old`. */
#define UPDATE(name, T, new_value)                \
    T name(volatile void *place, T x, int order)  \
    {                                             \
        (void)order;                              \
        lock();                                   \
        T old = *(volatile T *)place;             \
        *(volatile T *)place = (T)(new_value);    \
        unlock();                                 \
        return old;                               \
    }

/* The older built-ins, which have no order: one returns the old value, and one the new. */
#define SYNC(operation, size, T)                                                          \
    T fetch_and_##operation##_##size(volatile void *, T)                                  \
        __asm__("__sync_fetch_and_" #operation "_" #size);                                \
    T fetch_and_##operation##_##size(volatile void *place, T x)                           \
    {                                                                                     \
        return __atomic_fetch_##operation((volatile T *)place, x, __ATOMIC_SEQ_CST);      \
    }                                                                                     \
    T operation##_and_fetch_##size(volatile void *, T)                                    \
        __asm__("__sync_" #operation "_and_fetch_" #size);                                \
    T operation##_and_fetch_##size(volatile void *place, T x)                             \
    {                                                                                     \
        return __atomic_##operation##_fetch((volatile T *)place, x, __ATOMIC_SEQ_CST);    \
    }

#define ATOMICS(size, T)                                                                  \
    UPDATE(__atomic_exchange_##size, T, x)                                                \
    UPDATE(__atomic_fetch_add_##size, T, old + x)                                         \
    UPDATE(__atomic_fetch_sub_##size, T, old - x)                                         \
    UPDATE(__atomic_fetch_and_##size, T, old & x)                                         \
    UPDATE(__atomic_fetch_or_##size, T, old | x)                                          \
    UPDATE(__atomic_fetch_xor_##size, T, old ^ x)                                         \
    UPDATE(__atomic_fetch_nand_##size, T, ~(old & x))                                     \
                                                                                          \
    T __atomic_load_##size(const volatile void *place, int order)                         \
    {                                                                                     \
        (void)order;                                                                      \
        lock();                                                                           \
        T value = *(const volatile T *)place;                                             \
        unlock();                                                                         \
        return value;                                                                     \
    }                                                                                     \
                                                                                          \
    void __atomic_store_##size(volatile void *place, T value, int order)                  \
    {                                                                                     \
        __atomic_exchange_##size(place, value, order);                                    \
    }                                                                                     \
                                                                                          \
    /* GCC declares it with the built-in's `weak` parameter, and calls it without. */     \
    bool compare_exchange_##size(volatile void *, void *, T)                              \
        __asm__("__atomic_compare_exchange_" #size);                                      \
    bool compare_exchange_##size(volatile void *place, void *expected, T desired)         \
    {                                                                                     \
        lock();                                                                           \
        T old = *(volatile T *)place;                                                     \
        bool equal = old == *(T *)expected;                                               \
        if (equal)                                                                        \
            *(volatile T *)place = desired;                                               \
        else                                                                              \
            *(T *)expected = old;                                                         \
        unlock();                                                                         \
        return equal;                                                                     \
    }                                                                                     \
                                                                                          \
    SYNC(add, size, T)                                                                    \
    SYNC(sub, size, T)                                                                    \
    SYNC(and, size, T)                                                                    \
    SYNC(or, size, T)                                                                     \
    SYNC(xor, size, T)                                                                    \
    T __sync_lock_test_and_set_##size(volatile void *place, T value)                      \
    {                                                                                     \
        return __atomic_exchange_##size(place, value, __ATOMIC_SEQ_CST);                  \
    }                                                                                     \
    T __sync_val_compare_and_swap_##size(volatile void *place, T old, T desired)          \
    {                                                                                     \
        compare_exchange_##size(place, &old, desired);                                    \
        return old;                                                                       \
    }                                                                                     \
    bool __sync_bool_compare_and_swap_##size(volatile void *place, T old, T desired)      \
    {                                                                                     \
        return compare_exchange_##size(place, &old, desired);                             \
    }

ATOMICS(1, unsigned char)
ATOMICS(2, unsigned short)
ATOMICS(4, unsigned)
ATOMICS(8, unsigned long long)
