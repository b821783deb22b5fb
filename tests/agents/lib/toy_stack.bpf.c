#include "src/bpf/kernel.bpf.h"

#include "tests/agents/lib/toy_stack.h"

#include "agents/lib/capture.bpf.h"
