/* configure: has the monitor parse this process's HWPROF_ variables. Once, on the side stack. */
#pragma once
#include "common/control/message.h"
#include "common/util/error.h"

/* Fills in the session's settings and events, and the selectors. A bad value is passed to
 * `warn` and left out. On failure the session has the default settings, and time as its only
 * event. */
int configure(void (*warn)(const char *text), struct error *err);

/* Only what a failure leaves. */
void configure_defaults(void);

/* As configure, from a reply to REQUEST_CONFIGURE that is at hand. */
int configure_take_reply(struct message *reply, void (*warn)(const char *text), struct error *err);
