/* picolibc's standard input, output and error. musl has its own, which make system calls. */
#include "node.h"

#ifndef __musl__
#include <stdio.h>
#include <stdio-bufio.h>
#include <unistd.h>

static int put(char byte, FILE *stream)
{
    (void)stream;
    __rma_write(&byte, 1);
    return (unsigned char)byte;
}

static int put_error(char byte, FILE *stream)
{
    (void)stream;
    __rma_write_error(&byte, 1);
    return (unsigned char)byte;
}

/* The node holds nothing back, but the launcher lets an unfinished line hold up other nodes. */
static int flush(FILE *stream)
{
    (void)stream;
    __rma_flush();
    return 0;
}

static int get(FILE *stream)
{
    static unsigned char buffer[4096];
    static size_t next, filled;
    (void)stream;
    if (next == filled) {
        filled = __rma_read(buffer, sizeof buffer);
        next = 0;
    }
    return next < filled ? buffer[next++] : _FDEV_EOF;
}

static FILE input = FDEV_SETUP_STREAM(NULL, get, NULL, _FDEV_SETUP_READ);
static FILE output = FDEV_SETUP_STREAM(put, NULL, flush, _FDEV_SETUP_WRITE);
static FILE errors = FDEV_SETUP_STREAM(put_error, NULL, flush, _FDEV_SETUP_WRITE);

FILE *const stdin = &input;
FILE *const stdout = &output;
FILE *const stderr = &errors;

/* picolibc's takes no null, which stands for every stream. */
WEAK int fflush(FILE *stream)
{
    if (stream == NULL)
        return flush(stream);
    return stream->flush != NULL ? stream->flush(stream) : 0;
}

/* picolibc's knows only the streams that it has opened itself. */
WEAK int fileno(FILE *stream)
{
    if (stream->flags & __SBUF)
        return ((struct __file_bufio *)stream)->fd;
    if (stream == stdin)
        return STDIN_FILENO;
    return stream == stdout ? STDOUT_FILENO : stream == stderr ? STDERR_FILENO : fail(EBADF);
}
#endif
