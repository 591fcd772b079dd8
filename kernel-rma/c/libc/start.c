/* From the kernel's entry to `main`, and from `exit` to power-off. */
#include "node.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv, char **envp);
void __libc_init_array(void);

static void *second_core_tls;

/* The linker script measures from the start of .tdata, so the linker must not drop that as empty. */
static __thread volatile char tdata_anchor = 1;

static void *needed(void *block)
{
    static const char complaint[] = "too little memory to start the program\n";
    if (block == NULL) {
        __rma_write_error(complaint, sizeof complaint - 1);
        __rma_exit(1);
    }
    return block;
}

static void *new_tls(void)
{
    void *block = needed(__rma_allocate(_tls_size(), _tls_align()));
    _init_tls(block);
    return block;
}

/* Writable copies of the node's texts, after `first` empty places and before a null. */
static char **collect(const char *(*text)(size_t), size_t first, size_t *count)
{
    size_t texts = 0;
    while (text(texts) != NULL)
        texts++;
    *count = first + texts;
    char **list = needed(calloc(*count + 1, sizeof *list));
    for (size_t i = 0; i < texts; i++)
        list[first + i] = needed(strdup(text(i)));
    return list;
}

_Noreturn void __rma_run_program(void)
{
    size_t variables, arguments;
    _set_tls(new_tls());
    (void)tdata_anchor;
    second_core_tls = new_tls();
    environ = collect(__rma_variable, 0, &variables);
    char **argv = collect(__rma_argument, 1, &arguments);
    /* The launcher names the program as a shell does. */
    const char *name = getenv("_");
    argv[0] = needed(strdup(name != NULL ? name : ""));
    __libc_init_array();
    exit(main((int)arguments, argv, environ));
}

void __rma_enter_core(void)
{
    _set_tls(second_core_tls);
}

void _exit(int status)
{
    __rma_exit((uint8_t)status);
}

WEAK pid_t getpid(void)
{
    return (pid_t)__rma_rank() + 1;
}

/* `raise` and `abort` come here when the signal has no handler. */
WEAK int kill(pid_t pid, int number)
{
    if (pid != getpid())
        return fail(ESRCH);
    if (number != 0)
        _exit(128 + number);
    return 0;
}
