/* What spy.c counts in one process. */
#ifndef SPY_H
#define SPY_H

struct spy_counts {
    _Atomic long messages;
    /* The bytes of fi_writemsg and of fi_read. */
    _Atomic long written, read;
    /* Registrations for remote access: all that were made, and those that are still open. */
    _Atomic long exposures, open_exposures;
    _Atomic long refusals;
};

#endif
