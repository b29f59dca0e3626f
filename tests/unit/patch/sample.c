#include "tests/unit/patch/sample.h"

#include "common/util/util.h"
#include "tests/unit/patch/check.h"

#include <string.h>

enum { SAMPLES_MAX = 100, VADDR = 0x10000 };

static struct sample samples[SAMPLES_MAX];
static size_t sample_count;

void sample_add(struct sample sample)
{
    if (sample_count == SAMPLES_MAX)
        abort();
    samples[sample_count++] = sample;
}

static enum method method_of(const struct patch_route *route)
{
    if (route->evicted)
        return EVICTION;
    return route->detour_count ? DETOUR : route->island ? ISLAND : PLAIN;
}

static struct patch plan(const struct sample *sample)
{
    const uint32_t *part = sample->layout;
    const uint8_t *base = (const uint8_t *)part;
    uint64_t end = (uint64_t)(sample->end - base);
    struct code_segment code = {VADDR + part[0], end - part[0], base + part[0], true};
    struct code_span spans[] = {{VADDR + part[0], part[1] - part[0]},
                                {VADDR + part[1], part[2] - part[1]},
                                {VADDR + part[3], end - part[3]}};
    size_t first = spans[0].size ? 0 : 1, last = spans[2].size ? 2 : 1;
    uint64_t entry = spans[1].file_vaddr + sample->entry;
    struct code_image image = {.segments = &code,
                               .segment_count = 1,
                               .functions = spans + first,
                               .function_count = last + 1 - first,
                               .entries = &entry,
                               .entry_count = 1,
                               .caller_slots = &(uint64_t){VADDR},
                               .caller_slot_count = 1,
                               .shadow_stack = sample->shadow_stack};
    struct patch patch = {.function = spans[1]};
    assert_int_equal(patch_plan(&image, &patch, 1), 0);
    return patch;
}

static void check(void **state)
{
    const struct sample *sample = *state;
    struct patch patch = plan(sample);
    const char *reason = patch.reason ? patch.reason : "";
    if (patch.verdict != sample->verdict || (sample->reason && !strstr(reason, sample->reason)))
        fail_msg("verdict %d: %s", patch.verdict, reason);
    assert_int_equal(method_of(&patch.near), sample->method);
    assert_true(patch.one_instruction || !sample->one_instruction);
    if (sample->length)
        assert_int_equal(patch.near.length, sample->length);
    if (sample->far_length || sample->no_far_route)
        assert_int_equal(patch.far.length, sample->far_length);
}

int main(void)
{
    struct CMUnitTest tests[SAMPLES_MAX];
    for (size_t i = 0; i < sample_count; i++)
        tests[i] = (struct CMUnitTest){
            .name = samples[i].claim, .test_func = check, .initial_state = &samples[i]};
    return !sample_count || _cmocka_run_group_tests("plan", tests, sample_count, NULL, NULL);
}
