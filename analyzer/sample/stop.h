/* stop: one stop of a thread by ptrace, which the thread must not notice.
 *
 * The thread is traced from stop_begin until it has stopped, and no longer. So its signals, its
 * children and a debugger's attach are not hwprof's business. What a stop can still change is
 * mended before the thread goes on:
 *
 *   - A wait that it has just entered fails with EINTR. The call is restarted.
 *   - A long transfer, such as a write to a pipe, returns early. The thread is made to transfer the
 *     rest, and then gets the whole count.
 *   - A setuid program that it executes gets no privileges. The exec is made again, untraced.
 *
 * All calls come from the tracing thread. */
#pragma once
#include "analyzer/sample/transfer.h"

struct stop {
    struct task_id id;
    enum { STOP_NONE, STOP_AWAITED, STOP_ENTERING, STOP_TRANSFERRING, STOP_EXECUTED } phase;
    bool is_hurried;

    struct user_regs_struct registers;
    struct system_call call; /* its number is -1 outside one */
    struct transfer_rest rest;
};

/* Returns 0, or a negative errno if the thread may not be traced. It may change `id`. */
int stop_begin(struct stop *stop);

/* Reads the registers of the thread, of which waitid has reported `status`. Returns whether this is
 * the stop that was asked for, and they are those of a sample. */
bool stop_read(struct stop *stop, int status);

/* After stop_read. Lets the thread go on. Unless the phase is then STOP_NONE, it stops again. */
void stop_end(struct stop *stop, int status);

/* Has a thread that is finishing a transfer stop soon, with what it has transferred by then. */
void stop_hurry(struct stop *stop);
