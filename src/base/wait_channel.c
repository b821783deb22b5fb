#include "src/base/wait_channel.h"

#include <glib.h>

enum pt_thread_state pt_wait_channel_state(const char *place)
{
    static const char *const io_words[] = {"poll",   "select", "pipe",   "sock",   "sk_",  "unix",
                                           "inet",   "tty",    "woken",  "io_",    "read", "write",
                                           "packet", "page",   "buffer", "rq_qos", "jbd2"};

    if (strstr(place, "futex"))
        return PT_THREAD_WAITING;
    if (strstr(place, "thread"))
        return PT_THREAD_SLEEPING;
    for (size_t i = 0; i < G_N_ELEMENTS(io_words); i++)
        if (strstr(place, io_words[i]))
            return PT_THREAD_IN_IO;
    return PT_THREAD_SLEEPING;
}
