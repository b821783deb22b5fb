/* Gives the frames of a Ruby stack their names, files and lines. */
#pragma once

#include "agents/ruby/vm.h"

/* Labels read "Work#heavy", "block in Work.build" or "<main>". A C method has no file. */
bool pt_ruby_name_frame(struct pt_vm *vm, const struct pt_raw_frame *frame, bool may_be_torn,
                        struct pt_frame_name *name);
