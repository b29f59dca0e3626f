/* offsets: where the stubs find things. offsets.c holds them to the structures. */
#pragma once

#define SITE_RESUME 8

#define TICKET_RETURN_ADDRESS 0
#define TICKET_RECORD 8
