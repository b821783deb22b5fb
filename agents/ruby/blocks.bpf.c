/* Takes the Ruby stack of a thread that blocks. */
#include "src/bpf/kernel.bpf.h"

#include "agents/ruby/read_stack.h"

#include "agents/lib/block_stacks.bpf.h"

PT_INLINE struct pt_position_path position_path(const struct pt_stack_reader *reader)
{
    const struct pt_ruby_layout *layout = reader->layout;

    return (struct pt_position_path){.head = reader->hint->thread + layout->thread_fiber,
                                     .indirect = layout->fiber_frame,
                                     .code = layout->frame_iseq,
                                     .instruction = layout->frame_pc,
                                     .stride = layout->frame_size};
}
