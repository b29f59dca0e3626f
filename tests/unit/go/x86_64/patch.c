#include "common/util/util.h"
#include "tests/unit/go/x86_64/follow.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { CODE = 0x401000, TABLE = 0x500000, TRAMPOLINE = 0x800000, CODE_MAX = 1024 };
enum { ENTRY = 1 << GO_POINT_ENTRY, EXIT = 1 << GO_POINT_EXIT };

#define CHECK(distance) 0x49, 0x3b, 0x66, 0x10, 0x76, distance /* cmp 16(%r14),%rsp; jbe */
#define OPEN 0x55, 0x48, 0x89, 0xe5                            /* push %rbp; mov %rsp,%rbp */
#define CALL 0xe8, 0x00, 0x10, 0x00, 0x00
#define POP_RET 0x5d, 0xc3
#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

struct sample {
    uint8_t code[CODE_MAX], frames[8];
    uint64_t table[4];
    uint32_t size;
    struct code_segment segments[2];
    struct code_image image;
    struct go_patch_request request;
    struct go_patch patch;
};

/* Its table of frame sizes says 0 throughout, which is right wherever the planner looks. */
static void load(struct sample *sample, const uint8_t *code, size_t size, uint32_t padding)
{
    *sample = (struct sample){
        .frames = {2, (size & 0x7f) | 0x80, size >> 7},
        .size = size,
        .segments = {{CODE, size + padding, sample->code, true},
                     {TABLE, sizeof sample->table, (const uint8_t *)sample->table, false}},
        .image = {sample->segments, 2, .fixed_address = true},
        .request = {{CODE, size + padding},
                    {.end = CODE, .value = -1, .rest = {sample->frames, 8}, .pc_quantum = 1},
                    .entry_points = ENTRY,
                    .exit_points = EXIT}};
    memset(sample->code, 0xcc, CODE_MAX);
    memcpy(sample->code, code, size);
}

/* Returns its reason. */
static const char *plan(struct sample *sample)
{
    struct go_body *body = go_body_new();
    assert_int_equal(go_patch_plan(body, &sample->image, &sample->request, &sample->patch), 0);
    go_body_free(body);
    const char *fault = sample->patch.moves ? follow_patch(&sample->image, &sample->patch,
                                                           (struct code_span){CODE, sample->size},
                                                           sample->request.deferreturn)
                                            : NULL;
    if (fault)
        fail_msg("%s", fault);
    return sample->patch.reason;
}

/* Each moved instruction's offset, with "d" for a door, or "s" and the island of a short one. */
static void assert_moves(struct sample *sample, const char *expected)
{
    char text[512] = "", *end = text;
    for (const struct go_move *move = sample->patch.moves;
         move < sample->patch.moves + sample->patch.move_count; move++) {
        end += sprintf(end, "%s%u%s", end == text ? "" : " ", move->offset,
                       move->door_size == 5 ? "d" : "");
        if (move->door_size == 2)
            end += sprintf(end, "s%u", move->island);
    }
    free(sample->patch.moves);
    assert_string_equal(text, expected);
}

static void the_entry_point_follows_the_stack_check_and_the_call_stays(void **state)
{
    (void)state;
    struct sample sample;
    load(&sample,
         BYTES(CHECK(19), OPEN, 0x48, 0x83, 0xec, 0x18, /* 10: sub $24,%rsp */
               CALL,                                    /* 14 */
               0x48, 0x83, 0xc4, 0x18, POP_RET,         /* 19: add $24,%rsp */
               CALL, 0xeb, 0xe0),                       /* 25: call morestack; jmp 0 */
         0);
    assert_null(plan(&sample));
    uint8_t image[128] = {0}, expected[128] = {0};
    struct go_output output = {image, .image_address = TRAMPOLINE};
    assert_int_equal(go_patch_emit(&sample.image, &sample.patch, 7, 0, &output), 0);
    enum { BACK = 10 + GO_POINT_BYTES, CLOSE = BACK + 5, RET = CLOSE + 5 + GO_POINT_BYTES };
    memcpy(expected, BYTES(0x49, 0x3b, 0x66, 0x10, 0x0f, 0x86)); /* cmp; jbe, widened */
    memcpy(expected + 6, &(int32_t){CODE + 25 - (TRAMPOLINE + 10)}, 4);
    expected[BACK] = 0xe9;
    memcpy(expected + BACK + 1, &(int32_t){CODE + 6 - (TRAMPOLINE + CLOSE)}, 4);
    memcpy(expected + CLOSE, BYTES(0x48, 0x83, 0xc4, 0x18, 0x5d));
    expected[RET] = 0xc3;
    assert_memory_equal(image, expected, sizeof image);
    assert_int_equal(output.point_count, 2);
    assert_memory_equal(&output.points[0],
                        (&(struct go_point){CODE + 6, 10, 7, .kind = GO_POINT_ENTRY}),
                        sizeof(struct go_point));
    assert_int_equal(output.writes[output.write_count - 1].address, CODE);

    struct go_output far = output;
    far.image_address = 1ULL << 40;
    assert_int_equal(go_patch_emit(&sample.image, &sample.patch, 7, 0, &far), -ERANGE);
    assert_int_equal(far.write_count + far.origin_count + far.point_count,
                     output.write_count + output.origin_count + output.point_count);
    free(far.writes);
    free(far.origins);
    free(far.points);
    assert_moves(&sample, "0d 4 19d 23 24");
}

static void a_short_epilogue_after_a_call_gets_an_island(void **state)
{
    (void)state;
    static const uint8_t code[] = {CHECK(11), OPEN, CALL, POP_RET, CALL, 0xeb, 0xe8};
    struct sample sample;
    load(&sample, code, sizeof code, 8);
    assert_null(plan(&sample));
    assert_moves(&sample, "0d 4 15s24 16");
    load(&sample, code, sizeof code, 0); /* with no padding, the frame's setup makes way */
    assert_null(plan(&sample));
    assert_moves(&sample, "0d 4 6 7 15s5 16");
}

static void a_loop_does_not_move_for_the_epilogue_that_follows_it(void **state)
{
    (void)state;
    struct sample sample;
    load(&sample,
         BYTES(OPEN, 0x31, 0xc9,             /* xor %ecx,%ecx */
               0x48, 0xff, 0xc1,             /* 6: inc %rcx */
               0x48, 0x39, 0xc1, 0x7c, 0xf8, /* cmp %rax,%rcx; jl 6 */
               POP_RET, CALL, 0x90),         /* 14 */
         10);
    assert_null(plan(&sample));
    assert_moves(&sample, "0d 1 4 14s22 15");
}

static void a_leaf_is_copied_whole_and_its_loop_skips_the_entry_point(void **state)
{
    (void)state;
    struct sample sample;
    load(&sample, BYTES(0x48, 0xff, 0xc8, 0x7f, 0xfb, 0xc3), 0); /* dec %rax; jg 0; ret */
    assert_null(plan(&sample));
    assert_moves(&sample, "0d 3 5");
    load(&sample, BYTES(0xc3), 31);
    assert_null(plan(&sample));
    assert_moves(&sample, "0d");
    load(&sample, BYTES(0x48, 0x8b, 0x00, 0xe9, 0, 0x20, 0, 0), 0); /* mov (%rax),%rax; tail jump */
    assert_null(plan(&sample));
    assert_moves(&sample, "0d 3");
}

static void the_targets_of_a_jump_table_keep_their_doors(void **state)
{
    (void)state;
    static const uint8_t code[] = {0x48, 0x8d, 0x0d, 0xf9, 0xef, 0x0f,
                                   0x00,                                /* lea TABLE(%rip),%rcx */
                                   0xff, 0x24, 0xc1,                    /* jmp *(%rcx,%rax,8) */
                                   0x31, 0xc0, 0xc3,                    /* 10: xor %eax,%eax; ret */
                                   0xb8, 0x01, 0x00, 0x00, 0x00, 0xc3}; /* 13: mov $1,%eax; ret */
    struct sample sample;
    load(&sample, code, sizeof code, 13);
    assert_non_null(strstr(plan(&sample), "targets cannot be told"));
    memcpy(sample.table, (uint64_t[]){CODE + 10, CODE + 13}, 16);
    assert_null(plan(&sample));
    assert_moves(&sample, "0d 10s23 12 18d");
    /* A lone ret before another target has no room for any jump. */
    sample.table[2] = CODE + 12;
    assert_non_null(strstr(plan(&sample), "no room"));
    assert_int_equal(sample.patch.exit_points, 0);
    assert_moves(&sample, "0d");
}

static void the_place_where_a_recovered_panic_resumes_is_kept(void **state)
{
    (void)state;
    struct sample sample;
    load(&sample, BYTES(OPEN, 0x31, 0xc0, CALL, POP_RET, /* 13 */ CALL, POP_RET), 12);
    sample.request.deferreturn = 13;
    assert_null(plan(&sample));
    assert_moves(&sample, "0d 1 4 11s24 12 19d");
}

static void what_cannot_be_followed_is_refused(void **state)
{
    (void)state;
    const struct {
        const char *reason;
        const uint8_t *code;
        size_t size;
    } cases[] = {
        {"ABI0", BYTES(0x64, 0x4c, 0x8b, 0x34, 0x25, 0xf8, 0xff, 0xff, 0xff, 0xc3)}, /* g to r14 */
        {"endless loop", BYTES(0xeb, 0xfe)},
        {"cannot decode", BYTES(0x90, 0x06, 0xc3)},
        {"cannot be told", BYTES(0xeb, 0x01, 0x31, 0xc0, 0xc3)}, /* into an instruction */
        {"cannot be told", BYTES(0x41, 0xff, 0xe4)},             /* jmp *%r12 */
        {"no room", BYTES(0x55, CALL, POP_RET)},
    };
    struct sample sample;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        load(&sample, cases[i].code, cases[i].size, 16);
        assert_non_null(strstr(plan(&sample), cases[i].reason));
        assert_null(sample.patch.moves);
    }
    load(&sample, BYTES(0xc3), 16);
    sample.request.needs_stack_check = true;
    assert_non_null(strstr(plan(&sample), "runtime"));
}

static unsigned pick(unsigned *seed, unsigned limit)
{
    return (unsigned)rand_r(seed) % limit;
}

/* Dense with short branches, calls and epilogues, as no compiler would make them. */
static void load_random(struct sample *sample, unsigned *seed)
{
    const struct {
        const uint8_t *bytes;
        size_t size;
    } pieces[] = {{BYTES(0x90)},
                  {BYTES(0x31, 0xc0)},
                  {BYTES(0x48, 0xff, 0xc1)},
                  {BYTES(CALL)},
                  {BYTES(0xff, 0xd1)},
                  {BYTES(POP_RET)},
                  {BYTES(0xc3)},
                  {BYTES(0x74, 0)},
                  {BYTES(0x7c, 0)},
                  {BYTES(0xeb, 0)},
                  {BYTES(0x48, 0x8b, 0x05, 0, 0x30, 0, 0)}};
    enum { PIECES_MAX = 80 };
    uint8_t code[CODE_MAX] = {0x48, 0x89, 0xe5};
    uint32_t starts[PIECES_MAX + 1] = {0}, count = 2 + pick(seed, PIECES_MAX - 2), size = 3;
    for (uint32_t i = 1; i <= count; i++) {
        unsigned piece = i == count ? 5 : pick(seed, COUNT_OF(pieces));
        memcpy(code + (starts[i] = size), pieces[piece].bytes, pieces[piece].size);
        size += pieces[piece].size;
    }
    for (uint32_t i = 1; i < count; i++) {
        uint8_t *branch = code + starts[i];
        while ((*branch == 0x74 || *branch == 0x7c || *branch == 0xeb) && !branch[1]) {
            uint32_t target = pick(seed, count + 1);
            int distance = (int)starts[target] - (int)starts[i + 1];
            if (target == i + 1)
                break;
            /* A jump back to the entry after a call would be taken for a stack check's. */
            if (distance == (int8_t)distance && target != i && (target || *branch != 0xeb))
                branch[1] = (uint8_t)distance;
        }
    }
    load(sample, code, size, pick(seed, 12));
}

static void random_functions_do_the_same_once_patched(void **state)
{
    (void)state;
    unsigned measured = 0, with_islands = 0, rounds = 5000;
    for (unsigned round = 0, seed = 1; round < rounds; round++) {
        struct sample sample;
        load_random(&sample, &seed);
        measured += !plan(&sample);
        for (uint32_t i = 0; i < sample.patch.move_count; i++)
            with_islands += sample.patch.moves[i].door_size == 2;
        free(sample.patch.moves);
    }
    assert_true(measured > rounds / 10 && with_islands > rounds / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_entry_point_follows_the_stack_check_and_the_call_stays),
        cmocka_unit_test(a_short_epilogue_after_a_call_gets_an_island),
        cmocka_unit_test(a_loop_does_not_move_for_the_epilogue_that_follows_it),
        cmocka_unit_test(a_leaf_is_copied_whole_and_its_loop_skips_the_entry_point),
        cmocka_unit_test(the_targets_of_a_jump_table_keep_their_doors),
        cmocka_unit_test(the_place_where_a_recovered_panic_resumes_is_kept),
        cmocka_unit_test(what_cannot_be_followed_is_refused),
        cmocka_unit_test(random_functions_do_the_same_once_patched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
