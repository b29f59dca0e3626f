#include "preload/probe/arch/offsets.h"

#include "preload/probe/call_tree.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/probe.h"
#include "preload/recording/stats.h"

#define IS(name, value) _Static_assert((name) == (value), #name)
#define AT(name, type, member) _Static_assert((name) == offsetof(struct type, member), #name)

AT(SITE_RESUME, site, resume);
AT(SITE_HOOK, site, hook);
AT(SITE_ADDRESS, site, address);
AT(TLS_FAST_SOFTWARE_COUNTERS, probe_locals, fast_software_counters);
AT(TLS_IN_COUNTED_CALL, probe_locals, in_counted_call);
IS(SOFTWARE_ALLOCS, 8 * HWP_COUNTER_ALLOCS);
IS(SOFTWARE_ALLOC_BYTES, 8 * HWP_COUNTER_ALLOC_BYTES);
IS(SOFTWARE_FREES, 8 * HWP_COUNTER_FREES);
AT(GUARD_FAST_ASM, fork_guard, fast_asm);
AT(GUARD_PHASE, fork_guard, phase);
IS(GUARD_PHASE_IDLE, PHASE_IDLE);
IS(STATE_FAST_ASM, THREAD_FAST_ASM);
AT(THREAD_STATE, thread, state);
AT(THREAD_TOP, thread, top);
AT(THREAD_PATHS, thread, paths.entries);
AT(THREAD_PATHS_MASK, thread, paths.mask);
AT(THREAD_FRAMES_END, thread, frames_end);
AT(THREAD_CHUNK, thread, ring.chunk);
AT(THREAD_INNER_TICKS, thread, fast_asm.inner_ticks);
AT(THREAD_OUTER_TICKS, thread, fast_asm.outer_ticks);
AT(THREAD_FIRST_LOCK, thread, fast_asm.first_lock);
AT(THREAD_COUNTERS, thread, fast_asm.counters);
AT(THREAD_STORED, thread, meter.stored);
AT(THREAD_CONTROL, thread, meter.control);
AT(THREAD_EXPECTED, thread, fast_asm.expected);
AT(THREAD_DEADLINE, thread, meter.deadline);
AT(THREAD_SWITCH_WORD, thread, meter.sched.word);
AT(THREAD_MAX_GAP, thread, meter.sched.max_gap);
AT(COUNTER_OUTER, fast_asm_counter, outer);
AT(COUNTER_WHOLE, fast_asm_counter, whole);
AT(COUNTER_INDEX, fast_asm_counter, index);
AT(COUNTER_LOW, fast_asm_counter, low);
AT(COUNTER_SEEN_LOW, fast_asm_counter, seen_low);
AT(COUNTER_EVENT_OFFSET, fast_asm_counter, event_offset);
IS(COUNTER_BYTES, sizeof(struct fast_asm_counter));
AT(FRAME_NODE, frame, node);
AT(FRAME_FUNCTION, frame, function);
AT(FRAME_SP, frame, sp);
AT(FRAME_RETURN_ADDRESS, frame, return_address);
AT(FRAME_NODE_REF, frame, node_ref);
IS(FRAME_FLAGS, FRAME_NODE_REF + sizeof(hwp_ref));
AT(FRAME_START_TICKS, frame, start_ticks);
AT(FRAME_FLAGS, frame, flags);
AT(FRAME_START, frame, start);
IS(FRAME_BYTES, sizeof(struct frame));
AT(PATH_SITE, table_entry, key.first);
AT(PATH_PARENT, table_entry, key.second);
AT(PATH_NODE, table_entry, value);
AT(PATH_RETURN_ADDRESS, table_entry, key.third);
AT(PATH_FUNCTION, table_entry, function);
AT(PATH_THUNK, table_entry, thunk);
AT(PATH_REACH, table_entry, reach);
AT(PATH_NODE_REF, table_entry, node_ref);
AT(PATH_NODE_FLAGS, table_entry, node_flags);
IS(PATH_BYTES, sizeof(struct table_entry));
IS(PATH_HASH, TABLE_HASH);
IS(PATH_HASH_SHIFT, TABLE_HASH_SHIFT);
AT(STORED_RAW, hwp_thread, raw);
AT(STORED_VALUE, hwp_thread, value);
AT(NODE_CALLS, hwp_node, calls);
AT(NODE_START_TIME, hwp_node, start_time);
AT(NODE_ON_CPU_TIME, hwp_node, on_cpu_time);
AT(NODE_INNER_OPEN, hwp_node, inner_open);
AT(NODE_TOTAL, hwp_node, by_event[0].total);
AT(NODE_START, hwp_node, by_event[0].start);
IS(NODE_EVENT_WORDS, (offsetof(struct hwp_node, by_event[1].total) - NODE_TOTAL) / 8);
AT(FUNCTION_ON_CPU, function_state, stats.on_cpu);
AT(FUNCTION_COUNTERS, function_state, stats.of_counters);
AT(HISTOGRAM_FAST_LOW, histogram, fast_low);
AT(HISTOGRAM_FAST_COUNT, histogram, fast_count);
AT(HISTOGRAM_ROWS, histogram, rows);
IS(HISTOGRAM_BYTES, sizeof(struct histogram));
AT(CHUNK_FILL, hwp_chunk, fill);
AT(CHUNK_DATA, hwp_chunk, data);
IS(CHUNK_DATA_BYTES, sizeof(struct hwp_chunk) - CHUNK_DATA);
IS(CHUNK_ONE_CALL, RING_ONE_CALL);
IS(KIND_COUNTED, HWP_RECORD_COUNTED);
IS(ON_CPU_BYTES, RING_ON_CPU_BYTES);
IS(COUNTED_BYTES, RING_COUNTED_BYTES);
