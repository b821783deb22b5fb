#include "agents/lib/closed_memory.h"

#include "src/os/system.h"

#define OPEN_IT "sudo sysctl kernel.yama.ptrace_scope=0"

static const char *remedy(void)
{
    switch (pt_system_setting("yama/ptrace_scope", 0)) {
    case 0:
        return "run as root, with CAP_SYS_PTRACE";
    case 1:
        return "launch the program from prof-top, run as root, or: " OPEN_IT;
    case 2:
        return "run as root, or: " OPEN_IT;
    default:
        return "boot without kernel.yama.ptrace_scope=3, which not even root can lower";
    }
}

void pt_tell_of_loss_to_closed_memory(struct pt_agent_host *host, const char *text)
{
    host->note(host, true, text, remedy());
}

void pt_tell_of_closed_memory(struct pt_agent_host *host)
{
    pt_tell_of_loss_to_closed_memory(host, "only native frames are shown: the runtime's own are in "
                                           "the target's memory, which is closed to you");
}
