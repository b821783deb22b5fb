/* Takes the Python stack of the sampled thread, within the counter's overflow. */
#include "src/bpf/kernel.bpf.h"

#include "agents/python/read_stack.h"

#include "agents/lib/capture.bpf.h"
