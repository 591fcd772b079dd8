/* `malloc` and its kin, on the node's heap. Both cores may call them. */
#include "node.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAGE = 4096 };

static int is_power_of_two(size_t number)
{
    return number != 0 && (number & (number - 1)) == 0;
}

void *memalign(size_t align, size_t size)
{
    void *block = __rma_allocate(size, align);
    if (block == NULL)
        errno = is_power_of_two(align) ? ENOMEM : EINVAL;
    return block;
}

void *aligned_alloc(size_t align, size_t size)
{
    return memalign(align, size);
}

int posix_memalign(void **result, size_t align, size_t size)
{
    if (!is_power_of_two(align) || align < sizeof(void *))
        return EINVAL;
    void *block = __rma_allocate(size, align);
    if (block == NULL)
        return ENOMEM;
    *result = block;
    return 0;
}

void *valloc(size_t size)
{
    return memalign(PAGE, size);
}

void *malloc(size_t size)
{
    return memalign(_Alignof(max_align_t), size);
}

void *calloc(size_t count, size_t size)
{
    size_t bytes;
    void *block = malloc(__builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes);
    return block != NULL ? memset(block, 0, bytes) : NULL;
}

void free(void *block)
{
    if (block != NULL)
        __rma_free(block);
}

size_t malloc_usable_size(void *block)
{
    return block != NULL ? __rma_block_size(block) : 0;
}

void *realloc(void *old, size_t size)
{
    size_t held = malloc_usable_size(old);
    if (old != NULL && size <= held && size >= held / 2)
        return old;
    void *block = malloc(size);
    if (block != NULL && old != NULL) {
        memcpy(block, old, size < held ? size : held);
        free(old);
    }
    return block;
}

WEAK int getpagesize(void)
{
    return PAGE;
}
