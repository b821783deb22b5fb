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
inside the target. It does not link with prof-top, but calls the services in the
*struct pt_agent_host* that *start*() receives. The built-in agents use the same
interface. The header, which compiles as C99 and as C++, describes each function.
This page explains how they fit together.

The frames and values that an agent adds are stored in the recording, which
therefore opens without it.

## Starting and ending

*start*() returns the agent's state, which every later call receives as _self_.
It returns NULL if the agent does not apply to this run. Add metrics there, and
any variables for a launched program's environment.

The agent is then told about each process, thread and executable mapping,
including those that already existed. In *module*() it decides whether a process
runs its runtime, for example by the module's name and *find_symbol*().
*symbol_at*() does the reverse, and names an address.

Each process and thread has a _data_ pointer for the agent's use, which it frees in
*process_end*() and *thread_end*(). After a fork, *process_start*() also receives
the _parent_. *finish*() is called last.

## Time and threads

Calls come one at a time, in the order of the events, and up to some tenths of a
second after them. *read_memory*() returns what the target holds now, so use it
for things that do not change, such as a method's name. To read what was true at
the moment of a sample, use *read_stack*(), which reads the sample's copy of the
stack.

Only *listen*() and *glance*() run on other threads, unless the agent calls
*share_walks*(). Under load, *step*() and *walk_end*() are then called for several
samples at once, a little before all other calls about that time. The agent says
whether those may be of one process. Such a walk has _ahead_ set, and a _worker_
number under which the agent can keep its state. The header lists the services
that it may use. To use another, return *PT_AGENT_IN_TURN*, and the walk is
repeated in its turn.

## Threads' names

The kernel keeps 15 bytes of a thread's name, and some runtimes never tell it.
*name_thread*() gives the name that the runtime has, of up to 1,024 bytes. The
first one also goes to what the thread has already done under its kernel name, so
it may come late. A different one after that renames the thread from then on. So
does a new kernel name, unless it is the start of the full one. Give the name
again now and then, since repeating it costs next to nothing.

## Frames

*claim*() marks a range of code. For each physical frame in it, *step*() is
called, from the innermost frame outwards. It does two things:

- It pushes any number of frames, the innermost first. *push_frame*() adds a
  logical frame, such as a script's function, made by *intern_frame*().
  *push_native*() keeps the physical frame. Mark the runtime's own frames as
  _glue_, so that the user can hide them.
- It moves to the caller: by *step_native*() where there is unwind data, or else
  by *move_walk*().

It returns *PT_AGENT_CALLER* after a move, and *PT_AGENT_DECLINED* for a frame
that is not its own. If it does not know the caller, it must not guess. It returns
*PT_AGENT_STUCK*, which marks the stack *[truncated]*. The host refuses a move
that does not go up the stack, or that does not end in code. Where claims
overlap, agents that were loaded from files are asked before the built-in ones.

*walk_end*() follows each walk in which *step*() was called. An interpreter that
keeps a stack of its own can place its frames there with *insert_frames*().
*reserve_frame*() gives a frame whose name will only be known later.

Where a runtime has switched stacks, *use_stack*() lets the walk go on in a copy of
the other stack that the agent has taken. *resume_walk*() moves to a frame that was
interrupted, and so has no return address.

## Generated code

*declare_code*() gives a range of code a name from some time on, and optionally
its lines, inlined methods, bytes and unwind data. The host then names, unwinds
and annotates it with no *step*(). *retire_code*(), *move_code*() and
*patch_code*() report later changes. A declaration may arrive before the samples,
or after them, in which case they are renamed. If you know only that a change
happened between two times, declare the code twice: with *PT_AGENT_CODE_UNSURE*
at the first time, and without it at the second.

## Metrics

*add_metric*() declares a metric, which becomes a column in every view, recording
and report. *emit*() adds a value to it at a calling context: that of a sample,
that of a message, or one built with *extend_context*(). *sample*() may also
change a sample's context or weight. If a value belongs to one of two contexts and
you cannot tell which, *either_context*() returns one with their common frames.

A long run frees the contexts of old samples. Each thread's latest stays valid.
To keep another for minutes, pass it to *extend_context*() with frame 0, and keep
the result.

## Waits

The host follows every thread's state, and measures *wall*, *run-queue* and
*off-cpu*. An agent that knows more about a blocked thread calls *explain_wait*().
It can give the reason, the stack, or a frame of its own with which that stack
ends. *correct_state*() reports a state that no context switch has shown, such as
spinning.

If a process's first thread only starts the runtime's main thread and waits for
it, say which that is with *set_main_thread*(). After an attach, the critical
path then continues there. If a thread stops the others now and then, as for a
safepoint, name it with *set_pausing_thread*(). The path then visits it only for
the length of each pause.

## Locks

*add_lock_wait*() says that a thread waited for a lock, and which thread held it.
From that the host makes *lock-wait* and *lock-blame*, and finds deadlocks, also
those that pass through the locks of other agents. The host finds the stacks that
the agent leaves out.

- An agent that polls calls it for each waiter at each poll, with
  *PT_AGENT_LOCK_POLLED*, and the figures are shown as estimates.
- Give all waits of one poll the same time. The host needs that to tell a deadlock
  between locks of one name from threads that take turns at one lock.
- A wait that can end by itself, as by a time limit, must have
  *PT_AGENT_LOCK_MAY_END*.
- A waiter or holder that is on no thread, such as a goroutine, has a _key_ and a
  context instead.

A lock is named by *name_lock*(), or after its variable by *intern_datum*().
*follow_locks*() says whether the agent can see the locks of a runtime in a
process. If no agent can, the user is told so, and never that there are none.

## Messages

*message*() gets bytes of the agent's own choosing, in time order with all other
events. A message may carry registers and stack bytes, which *message_context*()
unwinds. Messages come in four ways:

- After *start_listening*(), *listen*() is called repeatedly on a thread of its
  own, and can post messages. An agent may put this off until it finds its
  runtime.
- After *start_glancing*(), *glance*() is called as soon as each sample has been
  taken, and can post what it reads from the target at that moment.
- *open_channel*() receives messages from code inside a launched program. The
  code that writes them is not installed, so only built-in agents can use this.
- *attach_probe*() turns each hit of a static probe (USDT) into a message. It
  needs the right to load BPF programs.

*blocked_context*() unwinds a thread that is blocked at that moment. After it or
*message_context*(), *message_frame*() names a frame, and *frame_argument*() gives
an argument of its function.

With the right to load BPF programs, up to four agents can also run a BPF program
during the sampling interrupt itself. *run_at_overflow_for*() assigns a process to
an agent's program, until the process ends or calls exec. The program may also run
for that process's new children, which it should ignore if it does not know them.
One agent can use
*run_at_overflow*() to serve all other processes. *overflow_bytes*() returns what
the agent's own program wrote.

# ERRORS

*note*() tells the user something. *fail*() switches the agent off, with a cause
and a remedy, and profiling goes on. The host does the same when an agent uses an
id that it was not given, uses a service at the wrong time, or crashes in its own
code. A crash inside a library or a service ends prof-top.

An agent has all of prof-top's rights, and the target may be hostile. Trust no
length, count or pointer that comes from it.

# VERSIONS

A compiled agent keeps working with later versions of prof-top. New hooks are added
at the end of *struct pt_agent*, and the host reads only those that exist in the
agent's _version_. The structs that the header marks as the host's may gain members
at the end, so an agent must never allocate them. No other struct changes. Enums
may gain values, and an agent should ignore those that it does not know.

Version 2 adds _cpu_ and _was_stepped_ to *struct pt_agent_sample*; _of_sample_,
_ahead_ and _worker_ to *struct pt_agent_walk*; and registers to what *glance*()
receives. Its new services are *run_at_overflow_for*(), *share_walks*(), *name_thread*(),
*set_main_thread*(), *set_pausing_thread*(), *symbol_at*(), *use_stack*(),
*resume_walk*(), and those for waits, locks and the stacks of blocked threads. An
agent that was built for a later version than prof-top's is refused.

# EXAMPLES

_share/doc/prof-top/example-agent_, under the installation's prefix, has a toy
interpreter and an agent that shows its functions among the native frames.

# SEE ALSO

*prof-top*(1)
