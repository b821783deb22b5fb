#include "agents/runtime/trampoline/wrappers.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include "agents/runtime/signal/engine.h"
#include "agents/runtime/signal/trampoline.h"
#include "agents/runtime/trampoline/open_marks.h"
#include "agents/runtime/trampoline/stubs.h"
#include "agents/runtime/trampoline/wrapped.h"

#define SHORT_BACKTRACE 128

static void *_Atomic next_definitions[PT_WRAPPED_COUNT];
static void *_Atomic own_definitions[PT_WRAPPED_COUNT]; /* libc's, whatever lies in between */

__attribute__((constructor)) void pt_wrappers_start(void)
{
#define NAME(index, name) [index] = #name,
    static const char *const names[] = {PT_CALLER_SENSITIVE(NAME) PT_JUMPS(NAME)};
    /* dlsym() is our own wrapper, which has nowhere to go yet. */
    void *(*find)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");

    for (unsigned i = 0; i < PT_WRAPPED_COUNT; i++) {
        if (i < PT_FIRST_JUMP)
            own_definitions[i] = dlvsym(RTLD_NEXT, names[i], "GLIBC_2.34");
        next_definitions[i] = find(RTLD_NEXT, names[i]);
    }
}

/* Those that jump too, since a mark made after their wrapper has run would look like a lost one. */
bool pt_wrappers_protect(uint64_t entry)
{
    for (unsigned i = 0; i < PT_WRAPPED_COUNT; i++) {
        if (entry == (uint64_t)next_definitions[i] || entry == (uint64_t)own_definitions[i])
            return true;
    }
    return entry == (uint64_t)dlvsym;
}

void *pt_wrapper_enter(unsigned index, uint64_t *return_addr)
{
    uint64_t real = pt_stub_resolve(*return_addr);

    if (!next_definitions[index])
        pt_wrappers_start();
    /* A marked function may have jumped here in place of a call. */
    if (real != *return_addr || index >= PT_FIRST_JUMP)
        pt_latest_mark.cfa = 0;
    *return_addr = real;
    return next_definitions[index];
}

/* An unwinder takes stubs for frames. libc may have left out one of those in place of its own
 * frame, so the program's begin only after ours. */
static int copy_real_frames(void *const *found, int count, void **array, int size)
{
    bool begun = false;
    int copied = 0;

    for (int i = 0; i < count && copied < size; i++) {
        uint64_t address = (uint64_t)found[i];

        if (pt_stub_resolve(address) != address)
            continue;
        if (pt_signal_is_own_code(address))
            begun = true;
        else if (begun)
            array[copied++] = found[i];
    }
    return copied;
}

PT_EXPORTED int backtrace(void **array, int size)
{
    if (size <= 0)
        return 0;

    /* Every frame may have its stub. */
    int room = size < INT32_MAX / 4 ? 2 * size + 8 : INT32_MAX / 2;
    void *nearby[SHORT_BACKTRACE];
    int count = PT_NEXT(backtrace)(nearby, room < SHORT_BACKTRACE ? room : SHORT_BACKTRACE);
    if (count < SHORT_BACKTRACE)
        return copy_real_frames(nearby, count, array, size);

    int saved_errno = errno;
    void **found = mmap(NULL, room * sizeof(*found), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    errno = saved_errno;
    if (found == MAP_FAILED)
        return copy_real_frames(nearby, count, array, size);
    count = copy_real_frames(found, PT_NEXT(backtrace)(found, room), array, size);
    munmap(found, room * sizeof(*found));
    return count;
}

/* The _Unwind_Resume() of the unwinder at @address, or else libgcc's, which suits a static copy. */
static __typeof__(_Unwind_Resume) *find_resume(void *address)
{
    Dl_info where;
    void *library =
        dladdr(address, &where) ? dlopen(where.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *resume = library ? dlsym(library, "_Unwind_Resume") : NULL;

    if (library)
        dlclose(library);
    if (!resume && (library = dlopen(LIBGCC_S_SO, RTLD_LAZY)))
        resume = dlsym(library, "_Unwind_Resume");
    dlerror();
    return resume;
}

/*
 * An unwinder first searches for the frame that catches, and remembers its stack pointer. If a
 * sample in a destructor then puts a stub beneath that frame, the stub is taken for it, and the
 * unwinder would abort. So the stubs below are taken out, and the unwinding is begun again.
 */
static void resume_without_stubs(struct _Unwind_Exception *exception, void *unwinder)
{
    int saved_errno = errno;
    __typeof__(_Unwind_Resume) *resume = find_resume(unwinder);
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    struct pt_stack_extent stack = pt_stack_measure(here, UINT32_MAX);
    uint64_t size = exception->private_2 - here;

    errno = saved_errno;
    if (!resume || !stack.own || size > stack.size)
        return;
    pt_trampoline_restore((uint64_t *)here, size / sizeof(uint64_t));
    pt_latest_mark.cfa = 0;
    resume(exception);
}

_Unwind_Reason_Code pt_stub_personality(int version, _Unwind_Action actions,
                                        _Unwind_Exception_Class kind,
                                        struct _Unwind_Exception *exception,
                                        struct _Unwind_Context *context)
{
    if (actions & _UA_CLEANUP_PHASE)
        pt_latest_mark.cfa = 0;
    if (actions & _UA_HANDLER_FRAME)
        resume_without_stubs(exception, __builtin_return_address(0));
    return _URC_CONTINUE_UNWIND;
}
