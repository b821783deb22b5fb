#include "agents/ruby/layout.h"

#include <stddef.h>

static const struct pt_ruby_layout layouts[] = {
#ifdef __x86_64__
#include "agents/ruby/layouts/3.1-x86_64.inc"
#else
#include "agents/ruby/layouts/3.1-aarch64.inc"
#endif
};

const struct pt_ruby_layout *pt_ruby_layout_find(unsigned major, unsigned minor)
{
    for (size_t i = 0; i < sizeof(layouts) / sizeof(*layouts); i++) {
        if (layouts[i].major == major && layouts[i].minor == minor)
            return &layouts[i];
    }
    return NULL;
}
