/* C11's atomics and GCC's older built-ins link and give the right values, also on a core where they
 * are library calls. */
// test: nodes=1
#include <stdatomic.h>

#include "check.h"

static atomic_flag flag = ATOMIC_FLAG_INIT;
static atomic_int counter;
static int word = 12;

int main(void)
{
    CHECK(!atomic_flag_test_and_set(&flag) && atomic_flag_test_and_set(&flag));
    atomic_flag_clear(&flag);
    CHECK(!atomic_flag_test_and_set(&flag));
    CHECK_EQ(atomic_fetch_add(&counter, 5), 0);
    CHECK_EQ(atomic_exchange(&counter, 1), 5);

    CHECK_EQ(__sync_fetch_and_add(&word, 3), 12);
    CHECK_EQ(__sync_sub_and_fetch(&word, 1), 14);
    CHECK_EQ(__sync_fetch_and_or(&word, 1), 14);
    CHECK_EQ(__sync_and_and_fetch(&word, 6), 6);
    CHECK_EQ(__sync_xor_and_fetch(&word, 3), 5);
    CHECK_EQ(__sync_val_compare_and_swap(&word, 4, 9), 5);
    CHECK(__sync_bool_compare_and_swap(&word, 5, 9));
    CHECK_EQ(__sync_lock_test_and_set(&word, 1), 9);
    return 0;
}
