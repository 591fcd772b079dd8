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
    }

ATOMICS(1, unsigned char)
ATOMICS(2, unsigned short)
ATOMICS(4, unsigned)
ATOMICS(8, unsigned long long)
