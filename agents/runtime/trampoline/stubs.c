#include "agents/runtime/trampoline/stubs.h"

#include <stdatomic.h>

#include "agents/runtime/signal/engine.h"
#include "agents/runtime/signal/mix.h"
#include "agents/runtime/signal/trampoline.h"

#define MAX_PROBES 256

/* A marked function may jump to one that signs its return address. */
#if defined(__aarch64__)
#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)
#else
#define ADDRESS_BITS UINT64_MAX
#endif

_Atomic uint64_t pt_stub_targets[PT_STUB_COUNT];
bool pt_stub_saves_wide;

uint64_t pt_stub_for(uint64_t return_addr)
{
    uint64_t first = pt_mix(0, return_addr);

    for (unsigned probe = 0; probe < MAX_PROBES; probe++) {
        uint64_t index = (first + probe) % PT_STUB_COUNT;
        uint64_t found = pt_stub_targets[index];

        if ((!found &&
             atomic_compare_exchange_strong(&pt_stub_targets[index], &found, return_addr)) ||
            found == return_addr)
            return (uint64_t)pt_stubs + index * PT_STUB_SIZE;
    }
    return 0;
}

uint64_t pt_stub_resolve(uint64_t word)
{
    uint64_t index = ((word & ADDRESS_BITS) - (uint64_t)pt_stubs) / PT_STUB_SIZE;

    return index < PT_STUB_COUNT ? pt_stub_targets[index] ?: word : word;
}

void pt_trampoline_restore(uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t real = pt_stub_resolve(words[i]);

        if (real != words[i])
            words[i] = real;
    }
}

/* For the channel, in every library that sends stacks. */
PT_EXPORTED __typeof__(pt_trampoline_restore) prof_top_restore_returns
    __attribute__((alias("pt_trampoline_restore")));
