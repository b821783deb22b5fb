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
    uint32_t tag; /* PT_RUBY_TAG_REPORT, or PT_RUBY_TAG_LATER_REPORT */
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

/* The extension exports a struct pt_ruby_gvl_table under this name. */
#define PT_RUBY_GVL_TABLE prof_top_gvl_table
#define PT_RUBY_MAX_THREADS 1024

enum pt_ruby_gvl_state {
    PT_RUBY_AWAY,  /* it has no need of the GVL */
    PT_RUBY_READY, /* it waits for it */
    PT_RUBY_HOLDING,
};

struct pt_ruby_gvl_thread {
    uint32_t tid; /* 0 in a free place */
    uint32_t state;
    uint32_t turn;  /* changes before its stack does */
    uint32_t depth; /* of its stack; 0 if that was not taken */
};

struct pt_ruby_gvl_table {
    uint32_t used; /* places, free ones included; 0 unless the table is kept */
    struct pt_ruby_gvl_thread threads[PT_RUBY_MAX_THREADS];
    /* Where each last gave up the GVL, innermost first. */
    struct pt_ruby_site stacks[PT_RUBY_MAX_THREADS][PT_RUBY_MAX_SITES];
};
