/* Trims make-believe samples of this program's own threads. */
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/threads/stack_top.h"
#include "src/base/machine.h"
#include "tests/support/check.h"

extern void *__libc_stack_end;

/* Where the stack of a sample ends after trimming, if it was copied from @sp up to @end. */
static uint64_t trimmed_end(struct pt_stack_top *top, uint64_t sp, uint64_t end)
{
    struct pt_registers registers = {.value[PT_REGISTER_SP] = sp};
    struct pt_event event = {
        .pid = getpid(),
        .tid = gettid(),
        .sample = {.registers = &registers, .stack = (const uint8_t *)sp, .stack_size = end - sp}};

    pt_stack_top_trim(top, &event);
    return sp + event.sample.stack_size;
}

TEST(the_main_stack_ends_at_the_arguments_unless_they_are_not_there)
{
    uint64_t arguments = (uint64_t)__libc_stack_end;
    uint64_t sp = arguments - 8192, end = getauxval(AT_EXECFN);
    struct pt_stack_top top = {0};
    uint64_t trimmed = trimmed_end(&top, sp, end);

    CHECK(trimmed > arguments && trimmed <= arguments + 32);
    top.address += sizeof(uint64_t);
    CHECK(trimmed_end(&top, sp, end) == end);
}

static void *trim_own_and_foreign(void *unused)
{
    uint64_t sp = (uint64_t)__builtin_frame_address(0);
    uint64_t below = sp - (1 << 20), above = sp + (1 << 20);
    struct pt_stack_top top = {0};
    pthread_attr_t attributes;
    void *bottom;
    size_t size;

    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);

    uint64_t trimmed = trimmed_end(&top, sp, above);
    CHECK(trimmed >= (uint64_t)pthread_self() && trimmed <= (uint64_t)bottom + size);
    CHECK(trimmed_end(&top, below, below + 65528) == below + 65528);
    CHECK(trimmed_end(&top, above, above + 65528) == above + 65528);
    return NULL;
}

TEST(a_threads_stack_ends_at_its_own_data_and_a_coroutines_is_left_alone)
{
    g_thread_join(g_thread_new("trim", trim_own_and_foreign, NULL));
}

static void *trim_below_own_list(void *unused)
{
    static struct robust_list_head lasting = {.list = {&lasting.list}};
    struct robust_list_head own = {.list = {&own.list}};
    uint64_t sp = (uint64_t)&own - 8192, end = (uint64_t)pthread_self();

    syscall(SYS_set_robust_list, &own, sizeof(own));
    CHECK(trimmed_end(&(struct pt_stack_top){0}, sp, end) == end);
    syscall(SYS_set_robust_list, &lasting, sizeof(lasting));
    return NULL;
}

TEST(a_robust_list_amid_the_frames_is_no_top)
{
    g_thread_join(g_thread_new("trim", trim_below_own_list, NULL));
}
