/* The descriptors of standard input, output and error, which are the launcher's. There are no files. */
#include "node.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int is_open(int descriptor)
{
    return descriptor >= STDIN_FILENO && descriptor <= STDERR_FILENO;
}

WEAK ssize_t write(int descriptor, const void *bytes, size_t count)
{
    if (descriptor != STDOUT_FILENO && descriptor != STDERR_FILENO)
        return fail(EBADF);
    if (bytes == NULL)
        return count == 0 ? 0 : fail(EFAULT);
    (descriptor == STDOUT_FILENO ? __rma_write : __rma_write_error)(bytes, count);
    __rma_flush();
    return (ssize_t)count;
}

WEAK ssize_t read(int descriptor, void *bytes, size_t count)
{
    if (descriptor != STDIN_FILENO)
        return fail(EBADF);
    if (bytes == NULL)
        return count == 0 ? 0 : fail(EFAULT);
    return (ssize_t)__rma_read(bytes, count);
}

WEAK off_t lseek(int descriptor, off_t offset, int whence)
{
    (void)offset, (void)whence;
    return fail(is_open(descriptor) ? ESPIPE : EBADF);
}

WEAK int close(int descriptor)
{
    return is_open(descriptor) ? 0 : fail(EBADF);
}

WEAK int isatty(int descriptor)
{
    errno = is_open(descriptor) ? ENOTTY : EBADF;
    return 0;
}

WEAK int fstat(int descriptor, struct stat *result)
{
    if (!is_open(descriptor))
        return fail(EBADF);
    *result = (struct stat){.st_mode = S_IFCHR};
    return 0;
}

WEAK int open(const char *path, int flags, ...)
{
    (void)path;
    return fail(flags & O_CREAT ? EROFS : ENOENT);
}

WEAK int stat(const char *restrict path, struct stat *restrict result)
{
    (void)path, (void)result;
    return fail(ENOENT);
}

WEAK int unlink(const char *path)
{
    (void)path;
    return fail(ENOENT);
}

WEAK int gethostname(char *name, size_t size)
{
    int length = snprintf(name, size, "node%lu", (unsigned long)__rma_rank());
    return (size_t)length < size ? 0 : fail(ENAMETOOLONG);
}
