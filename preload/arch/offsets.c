#include "preload/arch/offsets.h"

#include "preload/modules/module.h"
#include "preload/probe/probe.h"
#include "preload/process.h"
#include "preload/recording/totals.h"

#define IS(name, value) _Static_assert((name) == (value), #name)
#define AT(name, type, member) _Static_assert((name) == offsetof(struct type, member), #name)

AT(SITE_RESUME, site, resume);
AT(TICKET_RETURN_ADDRESS, ticket, return_address);
AT(TICKET_RECORD, ticket, record);
AT(TICKET_NODE, ticket, node);
AT(TLS_COMMON_TALLIES, tls, common_tallies);
AT(TLS_TALLYING, tls, tallying);
IS(TALLY_ALLOCS, 8 * HWP_TALLY_ALLOCS);
IS(TALLY_ALLOC_BYTES, 8 * HWP_TALLY_ALLOC_BYTES);
IS(TALLY_FREES, 8 * HWP_TALLY_FREES);
AT(GATE_TUNED, process_gate, tuned);
AT(GATE_PAUSED, process_gate, paused);
IS(STATE_TUNED, THREAD_TUNED);
IS(STATE_PAUSED, THREAD_PAUSED);
AT(THREAD_STATE, thread, state);
AT(THREAD_TOP, thread, top);
AT(THREAD_PATHS, thread, paths.entries);
AT(THREAD_PATHS_MASK, thread, paths.mask);
AT(THREAD_CHUNK, thread, ring.chunk);
AT(THREAD_INNER_TICKS, thread, tuned.inner_ticks);
AT(THREAD_OUTER_TICKS, thread, tuned.outer_ticks);
AT(THREAD_FIRST_LOCK, thread, tuned.first_lock);
AT(THREAD_COUNTERS, thread, tuned.counters);
AT(THREAD_OWED_BUCKET, thread, tuned.owed_bucket);
AT(THREAD_OWED_LATEST, thread, tuned.owed_latest);
AT(THREAD_RECORD, thread, meter.record);
AT(THREAD_CONTROL, thread, meter.control);
AT(THREAD_EXPECTED, thread, tuned.expected);
AT(THREAD_DEADLINE, thread, meter.deadline);
AT(THREAD_SWITCH_WORD, thread, meter.sched.word);
AT(THREAD_MAX_GAP, thread, meter.sched.max_gap);
AT(COUNTER_OUTER, tuned_counter, outer);
AT(COUNTER_WHOLE, tuned_counter, whole);
AT(COUNTER_INDEX, tuned_counter, index);
AT(COUNTER_LOW, tuned_counter, low);
AT(COUNTER_SEEN_LOW, tuned_counter, seen_low);
IS(COUNTER_BYTES, sizeof(struct tuned_counter));
AT(FRAME_TICKET, frame, ticket);
AT(FRAME_NODE, frame, node);
AT(FRAME_CELL, frame, cell);
AT(FRAME_START_TICKS, frame, start_ticks);
AT(FRAME_CALLER_SP, frame, caller_sp);
AT(FRAME_FLAGS, frame, flags);
AT(FRAME_START, frame, start);
IS(FRAME_BYTES, sizeof(struct frame));
AT(PATH_SITE, table_entry, key);
AT(PATH_PARENT, table_entry, key2);
AT(PATH_NODE, table_entry, value);
AT(PATH_CELL, table_entry, cell);
AT(PATH_CALLERS, table_entry, callers);
AT(PATH_NODE_REF, table_entry, node_ref);
IS(PATH_BYTES, sizeof(struct table_entry));
IS(PATH_HASH, TABLE_HASH);
IS(PATH_HASH_SHIFT, TABLE_HASH_SHIFT);
AT(RANGE_START, code_range, start);
AT(RANGE_SIZE, code_range, size);
AT(RECORD_RAW, hwp_thread, raw);
AT(RECORD_VALUE, hwp_thread, value);
AT(RECORD_CONTROL, hwp_thread, control);
AT(NODE_CALLS, hwp_node, calls);
AT(NODE_START_TIME, hwp_node, start_time);
AT(NODE_QUIET_TIME, hwp_node, quiet_time);
AT(NODE_TOTAL, hwp_node, by_event[0].total);
AT(NODE_START, hwp_node, by_event[0].start);
IS(NODE_EVENT_BYTES, offsetof(struct hwp_node, by_event[1].total) - NODE_TOTAL);
AT(HISTOGRAM_LATEST, hwp_histogram, latest);
AT(CELL_QUIET, hwp_cell, quiet);
AT(HISTOGRAM_PLAIN_LOW, hwp_histogram, plain_low);
AT(HISTOGRAM_PLAIN_COUNT, hwp_histogram, plain_count);
AT(HISTOGRAM_ROWS, hwp_histogram, rows);
IS(HISTOGRAM_STRIDE, TOTALS_HISTOGRAM_STRIDE);
AT(CHUNK_FILL, hwp_chunk, fill);
AT(CHUNK_DATA, hwp_chunk, data);
IS(CHUNK_DATA_BYTES, sizeof(struct hwp_chunk) - CHUNK_DATA);
IS(CHUNK_ONE_CALL, RING_ONE_CALL);
IS(KIND_COUNTED, HWP_RECORD_COUNTED);
IS(QUIET_BYTES, RING_QUIET_BYTES);
IS(COUNTED_BYTES, RING_COUNTED_BYTES);
