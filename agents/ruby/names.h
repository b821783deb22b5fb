/* Gives the frames of a Ruby stack their names, files and lines. */
#pragma once

#include "agents/ruby/heap.h"
#include "agents/ruby/stack.h"

/* The strings are the caller's, to be freed with pt_ruby_name_clear(). */
struct pt_ruby_name {
    char *label; /* "Work#heavy", "block in Work.build", "<main>" */
    char *file;  /* NULL for a C method */
    uint32_t line;
    /* The method that the code is written in, or 0; and whether the frame's entry is for another,
     * as when a stack changed while it was read. The label then lacks its class. */
    uint64_t method_iseq;
    bool entry_is_foreign;
};

/* False for the frames that Ruby's own backtraces leave out. */
bool pt_ruby_frame_is_shown(const struct pt_ruby_layout *layout, const struct pt_ruby_frame *frame);

/* False, and @name empty, if the frame does not lead to what it should. */
bool pt_ruby_name_frame(const struct pt_ruby_heap *heap, const struct pt_ruby_frame *frame,
                        struct pt_ruby_name *name);
void pt_ruby_name_clear(struct pt_ruby_name *name);
