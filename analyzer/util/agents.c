#include "analyzer/util/agents.h"

#include "analyzer/util/clock.h"
#include "common/control/agent.h"
#include "common/util/util.h"

#include <sys/mman.h>
#include <unistd.h>

enum { SLACK_S = 2 }; /* a thread that is found in /proc has only a rough start */

static int file = -1;

void agents_open(void)
{
    if (file < 0)
        file = memfd_create("agents", MFD_CLOEXEC);
}

int agents_file(void)
{
    return file;
}

bool agents_include(pid_t tid, uint64_t since_ns)
{
    struct agent_note note;
    return file >= 0 && pread(file, &note, sizeof note, agent_note_offset(tid)) == sizeof note &&
           note.tid == tid && since_ns / NS_PER_SECOND <= (uint64_t)note.second + SLACK_S;
}
