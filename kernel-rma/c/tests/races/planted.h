/* What the programs of planted races share. The runner's `races.rs` says how they are run. */
#ifndef PLANTED_H
#define PLANTED_H

#include <stdbool.h>
#include <string.h>

#include "check.h"

/* Whether the case runs with its fix. */
static bool fixed;
/* Keeps the compiler from dropping a load. */
static volatile long used;

static const char *chosen;
static bool found;

static inline void choose(int argc, char **argv) {
    CHECK(argc > 1);
    chosen = argv[1], fixed = argc > 2;
}

#define OFFER(name)                       \
    do {                                  \
        if (strcmp(chosen, #name) == 0) { \
            found = true;                 \
            name();                       \
        }                                 \
    } while (0)

#endif
