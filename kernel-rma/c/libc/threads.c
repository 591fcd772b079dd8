/* Threads, which take turns on the first core: the timer ends a turn, and so does any wait here.

   Invariant: the ring and `running` change only on the first core, with interrupts masked. The
   runtime's locks all spin, so one that a resting thread holds costs its waiter the rest of a turn. */
#include "node.h"
#include "switch.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { TURN_NANOSECONDS = 2000000, STACK_ALIGN = 16 };
/* A 32-bit node may have 16 MiB in all. */
enum { DEFAULT_STACK = sizeof(void *) < 8 ? 128 << 10 : 1 << 20 };

/* A tile of Blackhole has no interrupt that could end a turn, and so no threads. */
#ifdef __blackhole__
enum { HAS_TIMER = 0 };
#else
enum { HAS_TIMER = 1 };
#endif

/* The word below a stack, until that overflows. Under it is room to report a small overflow. */
#define FLOOR UINT64_C(0x5ac4f100d5ac4f10)
struct stack {
    char margin[4096 - sizeof(uint64_t)];
    uint64_t floor;
    char bytes[];
};

struct thread {
    /* In the ring of those that have not ended, and in the list of those that are not joined. */
    struct thread *next, *next_unjoined;
    pthread_t id;
    void *(*function)(void *);
    /* The function's argument, and then its result. */
    void *value;
    void *tls, *stack_pointer;
    struct stack *stack;
    volatile int ended;
    int joining;
};

static struct thread first = {.next = &first, .id = 1};
static struct thread *running = &first, *unjoined = &first;
static pthread_t last_id = 1;

/* Null on the second core. */
static struct thread *caller(void)
{
    return __rma_on_first_core() ? running : NULL;
}

static _Noreturn void die(const char *call, const char *cause)
{
    fprintf(stderr, "rank %lu: %s: %s\n", (unsigned long)__rma_rank(), call, cause);
    abort();
}

/* With interrupts masked. */
static void pass_turn(void)
{
    struct thread *from = running;
    if (from->stack != NULL && from->stack->floor != FLOOR)
        die("a thread", "its stack has overflowed: see pthread_attr_setstacksize");
    running = from->next;
    __rma_note_thread(running->id);
    if (running != from)
        __rma_switch(&from->stack_pointer, running->stack_pointer);
}

static void tick(void)
{
    __rma_deliver_signals();
    pass_turn();
}

void __rma_start_ticks(void)
{
    static int started;
    if (HAS_TIMER && !started) {
        started = 1;
        __rma_start_timer(TURN_NANOSECONDS, tick);
    }
}

WEAK int sched_yield(void)
{
    if (caller() != NULL) {
        int was = __rma_mask();
        pass_turn();
        __rma_unmask(was);
    }
    return 0;
}

static void begin(void)
{
    struct thread *thread = running;
    _set_tls(thread->tls);
    __rma_unmask(1);
    pthread_exit(thread->function(thread->value));
}

static void discard(struct thread *thread)
{
    if (thread != &first) {
        free(thread->tls);
        free(thread->stack);
        free(thread);
    }
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument)
{
    if (id == NULL || function == NULL)
        return EINVAL;
    size_t bytes = (attributes != NULL ? attributes->__stack : DEFAULT_STACK) & -(size_t)STACK_ALIGN;
    if (bytes < PTHREAD_STACK_MIN || bytes > PTRDIFF_MAX)
        return EINVAL;
    struct thread *thread = HAS_TIMER && caller() != NULL ? malloc(sizeof *thread) : NULL;
    if (thread == NULL)
        return EAGAIN;
    *thread = (struct thread){.function = function, .value = argument};
    thread->tls = memalign(_tls_align(), _tls_size());
    thread->stack = memalign(STACK_ALIGN, sizeof *thread->stack + bytes);
    if (thread->tls == NULL || thread->stack == NULL) {
        discard(thread);
        return EAGAIN;
    }
    _init_tls(thread->tls);
    thread->stack->floor = FLOOR;
    __rma_start_ticks();

    int was = __rma_mask();
    struct thread *creator = running;
    *id = thread->id = ++last_id;
    thread->next_unjoined = unjoined;
    thread->next = creator->next;
    unjoined = running = creator->next = thread;
    __rma_note_thread(thread->id);
    __rma_launch(&creator->stack_pointer, thread->stack->bytes + bytes, begin);
    __rma_unmask(was);
    return 0;
}

void pthread_exit(void *result)
{
    struct thread *thread = caller();
    if (thread == NULL)
        die("pthread_exit", "the caller is a callback on the second core");
    int was = __rma_mask();
    if (thread->next == thread) {
        __rma_unmask(was);
        exit(0);
    }
    struct thread *before = thread;
    while (before->next != thread)
        before = before->next;
    before->next = thread->next;
    thread->value = result;
    thread->ended = 1;
    pass_turn();
    __builtin_unreachable();
}

/* With interrupts masked: the link that leads to the thread, or the null one at the list's end. */
static struct thread **link_to(pthread_t id)
{
    struct thread **link = &unjoined;
    while (*link != NULL && (*link)->id != id)
        link = &(*link)->next_unjoined;
    return link;
}

int pthread_join(pthread_t id, void **result)
{
    if (caller() == NULL)
        return EINVAL;
    int was = __rma_mask();
    struct thread *thread = *link_to(id);
    int error = thread == NULL ? ESRCH : thread == running ? EDEADLK : thread->joining ? EINVAL : 0;
    if (error == 0)
        thread->joining = 1;
    __rma_unmask(was);
    if (error != 0)
        return error;

    while (!thread->ended)
        sched_yield();
    was = __rma_mask();
    *link_to(id) = thread->next_unjoined;
    __rma_unmask(was);
    if (result != NULL)
        *result = thread->value;
    discard(thread);
    return 0;
}

/* The second core has the id 0. */
pthread_t pthread_self(void)
{
    struct thread *thread = caller();
    return thread != NULL ? thread->id : 0;
}

int pthread_equal(pthread_t one, pthread_t other)
{
    return one == other;
}

/* Nothing cancels a thread, so the state is only kept. */
int pthread_setcancelstate(int state, int *old)
{
    static __thread int kept = PTHREAD_CANCEL_ENABLE;
    if (state != PTHREAD_CANCEL_ENABLE && state != PTHREAD_CANCEL_DISABLE)
        return EINVAL;
    if (old != NULL)
        *old = kept;
    kept = state;
    return 0;
}

int pthread_attr_init(pthread_attr_t *attributes)
{
    attributes->__stack = DEFAULT_STACK;
    return 0;
}

int pthread_attr_destroy(pthread_attr_t *attributes)
{
    attributes->__stack = 0;
    return 0;
}

/* A node runs one program, so the two scopes are the same. */
int pthread_attr_setscope(pthread_attr_t *attributes, int scope)
{
    (void)attributes;
    return scope == PTHREAD_SCOPE_SYSTEM || scope == PTHREAD_SCOPE_PROCESS ? 0 : EINVAL;
}

int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t bytes)
{
    if (bytes < PTHREAD_STACK_MIN)
        return EINVAL;
    attributes->__stack = bytes;
    return 0;
}
