/* What the extension sends from within Ruby, and how it finds prof-top. */
#pragma once

#include <stdint.h>

#include "agents/ruby/tags.h"

#define PT_RUBY_CHANNEL_VARIABLE "PROF_TOP_RUBY_CHANNEL"
#define PT_RUBY_GATE_VARIABLE "PROF_TOP_RUBY_GATE" /* the name of an abstract socket */

#define PT_RUBY_MAX_SITES 512
#define PT_RUBY_MAX_TEXT 512
#define PT_RUBY_MAX_HANDLES 65536

/* A handle is what rb_profile_frames() gives for a method. It keeps its meaning until exit. */
struct pt_ruby_site {
    uint64_t handle; /* 0 if there was no room to keep it */
    uint64_t line;
};

struct pt_ruby_report {
    uint32_t tag; /* one of the three that end in REPORT */
    uint32_t count;
    uint64_t sample_time;
    struct pt_ruby_site sites[]; /* innermost first */
};

struct pt_ruby_label {
    uint32_t tag; /* PT_RUBY_TAG_LABEL */
    uint64_t handle;
    char label[PT_RUBY_MAX_TEXT];
    char file[PT_RUBY_MAX_TEXT];
};

#define PT_RUBY_LARGEST_RECORD                                                                     \
    (sizeof(struct pt_ruby_report) + PT_RUBY_MAX_SITES * sizeof(struct pt_ruby_site))
