/* Holds the trampoline's reader of unwind data against the unwinder's, on this program's code. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "agents/runtime/trampoline/frame_rule.h"
#include "counters/threads/mappings.h"
#include "src/unwind/arch.h"
#include "src/unwind/cfi.h"
#include "tests/support/check.h"

#define ADDRESSES_PER_MAPPING 10000

struct comparison {
    struct pt_sink sink;
    struct pt_module_set *modules;
    uint64_t simple; /* to the unwinder */
    uint64_t found;
    uint64_t different;
};

static bool agree(const struct pt_frame_rule *ours, const struct pt_rule *theirs)
{
    return theirs->cfa_register ==
               (ours->from_frame_pointer ? pt_arch.frame_pointer : pt_arch.sp) &&
           theirs->cfa_offset == ours->cfa_offset &&
           theirs->return_register == (ours->in_link_register ? pt_arch.link : PT_NO_REGISTER) &&
           (ours->in_link_register || theirs->return_offset == ours->return_offset);
}

static void compare_mapping(struct pt_sink *sink, const struct pt_event *event)
{
    struct comparison *comparison = (struct comparison *)sink;
    const struct pt_mapping_event *mapping = &event->mapping;
    struct pt_module *module = pt_module_set_open(comparison->modules, event);
    struct pt_cfi *cfi = pt_cfi_create(module);
    uint64_t bias = pt_module_bias(module, mapping);
    uint64_t stride = mapping->length / ADDRESSES_PER_MAPPING | 1;
    struct dl_find_object object;

    for (uint64_t offset = 0; offset < mapping->length; offset += stride) {
        uint64_t address = mapping->start + offset;
        struct pt_frame_rule ours;
        struct pt_rule theirs;

        pt_cfi_derive_rule(cfi, address - bias, &theirs);
        if (theirs.kind != PT_RULE_SIMPLE || !theirs.from_eh_frame ||
            _dl_find_object((void *)address, &object))
            continue;
        comparison->simple++;
        if (!pt_frame_rule_find(object.dlfo_eh_frame, address, &ours))
            continue;
        comparison->found++;
        if (!agree(&ours, &theirs) && comparison->different++ < 5)
            CHECK_THAT(false, "they differ at %s+%#jx", module->name, (uintmax_t)(address - bias));
    }
    pt_cfi_destroy(cfi);
}

TEST(both_readers_put_the_return_address_in_the_same_place)
{
    struct comparison comparison = {.sink.emit = compare_mapping,
                                    .modules = pt_module_set_create(true)};

    pt_emit_mappings(getpid(), 0, false, &(uint64_t){0}, &comparison.sink);
    pt_module_set_destroy(comparison.modules);
    printf("# %ju of %ju rules found\n", (uintmax_t)comparison.found, (uintmax_t)comparison.simple);
    CHECK(comparison.found > 3 * ADDRESSES_PER_MAPPING);
    CHECK(comparison.found > comparison.simple * 99 / 100);
    CHECK_EQUAL(comparison.different, 0);
}
