/* loops: what the benchmark times. Each loop makes calls, bare or with one way of measuring. */
#pragma once

enum { EXIT_UNAVAILABLE = 77 }; /* the loop needs what this machine lacks */

struct loop {
    const char *name;
    void (*prepare)(void); /* once in each thread, untimed; may be NULL */
    void (*run)(long calls);
};

/* Ends with a loop that has no name. */
extern const struct loop loops[];
