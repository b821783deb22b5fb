#include "agents/runtime/signal/engine.h"

#include <dlfcn.h>
#include <unistd.h>

struct pt_signal_engine pt_signal_engine;
PT_THREAD_LOCAL uint32_t pt_signal_tid;

static atomic_uint told_problems;

void pt_signal_identify(void)
{
    pt_signal_engine.pid = getpid();
    pt_signal_tid = gettid();
}

bool pt_signal_send(const void *record, size_t size)
{
    struct pt_channel_message message = {
        .pid = pt_signal_engine.pid, .tid = pt_signal_tid, .bytes = record, .size = size};

    return pt_channel_send(&pt_signal_engine.channel, &message);
}

void pt_signal_complain(enum pt_signal_problem problem, int os_errno)
{
    struct pt_signal_trouble record = {PT_SIGNAL_TROUBLE, problem, os_errno};

    if (!(told_problems >> problem & 1) && pt_signal_send(&record, sizeof(record)))
        told_problems |= 1U << problem;
}

bool pt_signal_is_own_code(uint64_t address)
{
    struct dl_find_object own;

    return !_dl_find_object(&told_problems, &own) && address >= (uint64_t)own.dlfo_map_start &&
           address < (uint64_t)own.dlfo_map_end;
}
