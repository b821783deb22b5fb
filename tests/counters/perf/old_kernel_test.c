/* Plays a kernel from before Linux 6.0, which tells of a loss only with a ring's next record. */
#include <errno.h>
#include <sys/syscall.h>

#include "tests/counters/perf/rig.h"

long real_syscall(long number, ...) __asm__("__real_syscall");
long old_syscall(long number, const struct perf_event_attr *first, long second, long third,
                 long fourth, long fifth, long sixth) __asm__("__wrap_syscall");

long old_syscall(long number, const struct perf_event_attr *first, long second, long third,
                 long fourth, long fifth, long sixth)
{
    if (number == SYS_perf_event_open && first && first->read_format & PERF_FORMAT_LOST) {
        errno = EINVAL;
        return -1;
    }
    return real_syscall(number, first, second, third, fourth, fifth, sixth);
}

static const char *notes_after_unread_writes(int writes)
{
    struct child *target = target_start(text("pin,wait=0,write=%d,wait=1", writes));
    struct rig *rig = rig_attach(target, watch(target, 0, 1));

    child_send(target, "\n");
    child_await_output(target, "waiting 1");
    rig_stop(rig);
    return rig->notes->str;
}

TEST(a_loss_that_the_kernel_never_tells_of_is_marked)
{
    CHECK_CONTAINS(notes_after_unread_writes(3000), "`lost` is too low");
    CHECK(!strstr(notes_after_unread_writes(3), "`lost`"));
}
