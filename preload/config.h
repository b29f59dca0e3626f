/* config: what the user asked for. It is fixed before the first call is measured. */
#pragma once
#include "common/events/events.h"
#include "common/events/settings.h"

struct config {
    struct settings settings;
    struct event_list events; /* an event that turns out not to work gets its reason here */
    uint32_t pass_slots;      /* how many functions a budget can sample */
};

extern struct config config;
