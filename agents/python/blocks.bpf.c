/* Takes the Python stack of a thread that blocks. */
#include "src/bpf/kernel.bpf.h"

#include "agents/python/read_stack.h"

#include "agents/lib/block_stacks.bpf.h"

PT_INLINE struct pt_position_path position_path(const struct pt_stack_reader *reader)
{
    const struct pt_python_layout *layout = reader->layout;

    return (struct pt_position_path){.head = reader->hint->thread +
                                             (layout->thread_frame ?: layout->thread_cframe),
                                     .indirect = layout->thread_frame ? -1 : layout->cframe_frame,
                                     .caller = layout->frame_previous,
                                     .code = layout->frame_code,
                                     .instruction = layout->frame_instruction};
}
