prof-top-agent(3)

# NAME

prof-top-agent - teach prof-top about a runtime

# SYNOPSIS

```
#include <prof-top/agent.h>

const struct pt_agent pt_agent = {
    .version = PT_AGENT_VERSION,
    .name = "mine",
    .start = start,
};
```

*cc -shared -fPIC $(pkg-config --cflags prof-top-agent) -o mine.so mine.c*++
*prof-top --agent ./mine.so -p* _pid_

# DESCRIPTION

An agent is a shared object that defines *pt_agent*. It runs inside prof-top, not
inside the target, and links nothing of prof-top's: every service comes through
the *struct pt_agent_host* that *start*() is given. The built-in agents use the
same interface. The header, which is C99 and also C++, describes each function;
this page tells how they fit together.

The frames and values that an agent adds are stored in the recording, which
therefore opens without it.

## Life

*start*() returns the agent's state, which every later call gets as _self_, or
NULL if the agent does not apply to this run. It is the place to add metrics and
to add to a launched program's environment.

The agent then hears of each process, thread and executable mapping, those that
were there before included. In *module*() it decides whether a process is one of
its own, as by the module's name and *find_symbol*(). Processes and threads have
a _data_ pointer for its use, to be freed in *process_end*() and *thread_end*().
*process_start*() is shown the _parent_ of a child that has just been forked.
*finish*() comes last.

## Time and threads

Calls come one at a time, in the order of the events, and up to some tenths of a
second after them. *read_memory*() gives what the target holds now, which suits
what does not change, such as a method's name. What belongs to the moment of a
sample must come from the copy of its stack, through *read_stack*().

Only *listen*() and *glance*() run on other threads.

## Frames

*claim*() marks a range of code. For each physical frame in it, *step*() is
called, from the innermost frame outwards. It does two things:

- It pushes none, one or many frames, the innermost first. *push_frame*() takes a
  logical one from *intern_frame*(), and *push_native*() keeps the physical one.
  Frames marked as glue can be hidden by the user.
- It moves to the caller: by *step_native*() where there is unwind data, or else
  by *move_walk*().

It returns *PT_AGENT_CALLER* after a move, *PT_AGENT_DECLINED* for a frame that
is not its own, and *PT_AGENT_STUCK* when it does not know the caller, which marks
the stack *[truncated]*. An agent should never guess. The host refuses a move
that does not go up the stack, or that does not end in code. Where claims
overlap, agents that were loaded from files are asked before the built-in ones.

*walk_end*() follows each walk in which *step*() was called. An interpreter that
keeps a stack of its own can place its frames there with *insert_frames*().
*reserve_frame*() gives a frame whose name will only be known later.

## Generated code

*declare_code*() gives a range of code a name from some time on, and optionally
its lines, inlined methods, bytes and unwind data. The host then names, unwinds
and annotates it with no *step*(). *retire_code*(), *move_code*() and
*patch_code*() tell of later changes. A declaration may run ahead of the samples,
or come after them and rename them. Where the moment of a change is known only to
lie between two times, declare the code with *PT_AGENT_CODE_UNSURE* for the first,
and without for the second.

## Metrics

*add_metric*() declares a metric, which becomes a column in every view, recording
and report. *emit*() adds a value to it at a calling context: that of a sample,
that of a message, or one built with *extend_context*(). *sample*() may also
change a sample's context or weight. Where a value belongs to one of two contexts,
*either_context*() gives one that is true of both.

## Messages

*message*() gets bytes of the agent's own choosing, in time order with all other
events. A message may carry registers and stack bytes, which *message_context*()
unwinds. Messages come in four ways:

- After *start_listening*(), *listen*() is called over and over on a thread of its
  own, and posts them.
- After *start_glancing*(), *glance*() is called as soon as each sample has been
  taken, and may post what the target holds then.
- *open_channel*() takes them from code inside a launched program. The end that
  writes is not installed, so this serves the built-in agents.
- *attach_probe*() makes one of each hit of a static probe (USDT). It needs the
  right to load BPF programs.

With that right, one agent can also have a BPF program run in the counter's
overflow itself: see *run_at_overflow*().

# ERRORS

*note*() tells the user something. *fail*() switches the agent off, with a cause
and a remedy, and profiling goes on. The host does the same when an agent uses an
id that it was not given, uses a service at the wrong time, or crashes in its own
code. A crash inside a library or a service ends prof-top.

An agent has all of prof-top's rights, and the target may be hostile. Trust no
length, count or pointer that comes from it.

# VERSIONS

A built agent keeps working with later versions of prof-top. They add hooks at the
end of *struct pt_agent*, of which the host reads only what the agent's _version_
has. They add members at the end of the structs that the header marks as the
host's, which an agent must therefore never allocate. No other struct changes.
They also add values to enums, so an agent should ignore those that it does not
know.

An agent that was built for a later version than prof-top's is refused.

# EXAMPLES

_share/doc/prof-top/example-agent_, under the installation's prefix, has a toy
interpreter and an agent that shows its functions among the native frames.

# SEE ALSO

*prof-top*(1)
