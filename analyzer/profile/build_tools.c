#include "analyzer/profile/build_tools.h"

#include "analyzer/recording/sample_file.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <fnmatch.h>
#include <string.h>

enum { NAMES_SHOWN = 8, ANCESTORS_MAX = 64 };

enum role {
    ROLE_OTHER,
    ROLE_CARGO,    /* starts both the build and the user's program; rustdoc does for doc tests */
    ROLE_BUILDER,  /* all that it starts is part of the build */
    ROLE_LINKER,   /* part of the build unless the user's program has started it */
    ROLE_LAUNCHER, /* a shell or the like, which tells nothing about its children */
};

/* A process, for one program that it has run. */
struct member {
    uint32_t pid;
    uint64_t run_id;
    const char *name, *command;
    uint32_t *ancestors; /* the nearest first */
    size_t ancestor_count;
    enum role role;
    bool runs_program; /* it is cargo, with a command that runs what it builds */
    bool is_built;     /* its program lies where cargo puts what it builds */
};

struct family {
    struct member *members;
    size_t count;
    const char **names; /* of those that are left out */
    size_t name_count;
};

static enum role role_of(const char *name)
{
    static const struct {
        const char *pattern;
        enum role role;
    } roles[] = {
        {"@(cargo|cargo-nextest|cargo-criterion|rustup|rustdoc)", ROLE_CARGO},
        {"@(rustc|clippy-driver|sccache|build-script-*|build_script_*)", ROLE_BUILDER},
        {"?(*-linux-*-)@(cc|c++|gcc|g++|clang|clang++|ld|ld.*|as|ar)?(-[0-9]*)", ROLE_LINKER},
        {"@(collect2|cc1|cc1plus|rust-lld|lld|mold|rust-objcopy)", ROLE_LINKER},
        {"@(sh|dash|bash|env)", ROLE_LAUNCHER},
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (!fnmatch(roles[i].pattern, name, FNM_EXTMATCH))
            return roles[i].role;
    return ROLE_OTHER;
}

/* Options, and a toolchain as in +nightly, may come before cargo's command. */
static bool runs_program(const char *command)
{
    static const char before[] = "?(*/)cargo*( @([-+]*([! ])|-@(Z|C|-color|-config) +([! ]))) ";
    AUTO_FREE char *pattern =
        memory_asprintf("%s@(run|r|test|t|bench|nextest|criterion)?( *)", before);
    enum { BYTES_SEARCHED = 256 };
    AUTO_FREE char *start = memory_asprintf("%.*s", BYTES_SEARCHED, command);
    return !fnmatch(pattern, start, FNM_EXTMATCH);
}

static struct member *add_member(struct family *family, uint32_t pid, uint64_t run_id,
                                 const char *program, const char *command)
{
    struct member member = {pid, run_id, text_basename(program), .command = command};
    member.role = role_of(member.name);
    member.runs_program = member.role == ROLE_CARGO && runs_program(command);
    member.is_built =
        member.role == ROLE_OTHER && !fnmatch("*/@(debug|release|deps)/*", program, FNM_EXTMATCH);
    ARRAY_PUSH(family->members, family->count, member);
    return &family->members[family->count - 1];
}

static void add_measured(struct family *family, const struct snapshot *snapshot)
{
    struct member *member =
        add_member(family, lineage_last(snapshot->lineage).pid, snapshot->header.run_id,
                   snapshot->program, snapshot->command);
    const char *lineage = snapshot->lineage;
    for (struct process_id id; lineage_next(&lineage, &id) && *lineage;) {
        ARRAY_PUSH(member->ancestors, member->ancestor_count, id.pid);
        memmove(member->ancestors + 1, member->ancestors,
                (member->ancestor_count - 1) * sizeof id.pid);
        member->ancestors[0] = id.pid;
    }
}

static uint32_t parent_of(const struct sample_set *set, uint32_t pid)
{
    for (size_t i = 0; i < set->process_count; i++)
        if (set->processes[i].pid == pid)
            return set->processes[i].parent_pid;
    return 0;
}

static void add_sampled(struct family *family, const struct snapshot *snapshot, bool with_ancestors)
{
    const struct sample_set *set = snapshot->sampled;
    for (const struct sample_process *process = set->processes;
         process < END_OF(set->processes, set->process_count); process++) {
        struct member *member = add_member(family, process->pid, snapshot->header.run_id,
                                           process->program, process->command);
        for (uint32_t pid = with_ancestors ? process->parent_pid : 0;
             pid && member->ancestor_count < ANCESTORS_MAX; pid = parent_of(set, pid))
            ARRAY_PUSH(member->ancestors, member->ancestor_count, pid);
    }
}

static void add_all(struct family *family, const struct snapshots *list, bool with_ancestors)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i]->sampled)
            add_sampled(family, list->items[i], with_ancestors);
        else
            add_measured(family, list->items[i]);
    /* The sampler may see an exec before the arguments can be read. What ran then tells. */
    bool has_run = false;
    for (size_t i = 0; i < family->count; i++)
        has_run |= family->members[i].is_built;
    for (size_t i = 0; has_run && i < family->count; i++)
        family->members[i].runs_program |= !strcmp(family->members[i].command, "cargo");
}

static void family_free(struct family *family)
{
    for (size_t i = 0; i < family->count; i++)
        free(family->members[i].ancestors);
    free(family->members);
    free(family->names);
    *family = (struct family){0};
}

/* What the programs of one process were. `cargo run` becomes the user's program. */
struct roles {
    bool is_builder, is_users, runs_program;
};

static struct roles roles_of(const struct family *family, uint64_t run_id, uint32_t pid)
{
    struct roles roles = {0};
    for (const struct member *member = family->members;
         member < END_OF(family->members, family->count); member++)
        if (member->pid == pid && member->run_id == run_id) {
            roles.is_builder |= member->role == ROLE_BUILDER;
            roles.is_users |= member->role == ROLE_OTHER;
            roles.runs_program |= member->runs_program;
        }
    return roles;
}

/* The ancestor nearest to the outermost cargo that is not cargo's own decides. */
static bool is_of_build(const struct family *family, const struct member *member)
{
    bool is_tool = member->role != ROLE_OTHER && member->role != ROLE_LAUNCHER;
    bool is_under_cargo = false;
    for (size_t i = member->ancestor_count; i--;) {
        struct roles roles = roles_of(family, member->run_id, member->ancestors[i]);
        if (is_under_cargo && (roles.is_builder || roles.is_users))
            return roles.is_builder;
        /* The build ends before `cargo run` becomes the program, so only names can tell. */
        is_under_cargo |= roles.runs_program;
    }
    return is_tool &&
           (is_under_cargo || roles_of(family, member->run_id, member->pid).runs_program);
}

static bool leaves_out(struct family *family, const struct member *member)
{
    if (!is_of_build(family, member))
        return false;
    const char *name =
        strncmp(member->name, "build", strlen("build")) ? member->name : "build-script-build";
    for (size_t i = 0; i < family->name_count; i++)
        if (!strcmp(family->names[i], name))
            return true;
    ARRAY_PUSH(family->names, family->name_count, name);
    return true;
}

static void say_so(struct gather *found, const struct family *family)
{
    AUTO_FREE char *names = memory_strdup(family->names[0]);
    for (size_t i = 1; i < family->name_count && i <= NAMES_SHOWN; i++) {
        char *longer = memory_asprintf("%s, %s", names, i < NAMES_SHOWN ? family->names[i] : "...");
        free(names);
        names = longer;
    }
    AUTO_FREE char *warning = memory_asprintf(
        "cargo's own processes and those of the build are left out (%s); --program NAME shows one",
        names);
    gather_warn(found, warning);
}

/* `members` are those of the snapshot. Returns whether it stays. */
static bool narrow(struct family *family, const struct member *members, struct snapshot *snapshot)
{
    if (!snapshot->sampled)
        return !leaves_out(family, members);
    size_t count = snapshot->sampled->process_count;
    AUTO_FREE bool *is_kept = memory_calloc(count, sizeof *is_kept);
    for (size_t i = 0; i < count; i++)
        is_kept[i] = !leaves_out(family, &members[i]);
    sample_file_keep(snapshot, is_kept);
    return true;
}

void build_tools_leave_out(struct gather *found)
{
    struct snapshots *list = &found->snapshots, left_out = {0};
    struct family family = {0};
    add_all(&family, list, false);
    bool has_cargo = false;
    for (size_t i = 0; i < family.count; i++)
        has_cargo |= family.members[i].runs_program;
    family_free(&family);
    if (!has_cargo)
        return;

    add_all(&family, list, true);
    const struct member *members = family.members;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct snapshot *snapshot = list->items[i];
        if (narrow(&family, members, snapshot))
            list->items[kept++] = snapshot;
        else
            ARRAY_PUSH(left_out.items, left_out.count, snapshot);
        members += snapshot->sampled ? snapshot->sampled->process_count : 1;
    }
    list->count = kept;
    if (family.name_count)
        say_so(found, &family);
    family_free(&family);
    /* If no program ran, only the tools' recordings tell what became of the selectors. */
    for (size_t i = 0; !kept && i < left_out.count; i++) {
        left_out.items[i]->is_for_notes = true;
        ARRAY_PUSH(list->items, list->count, snapshot_hold(left_out.items[i]));
    }
    snapshots_free(&left_out);
}
