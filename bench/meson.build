executable('recording_open', 'recording_open.c', dependencies: store)
executable('unwind_step', 'unwind_step.c', dependencies: capture)
executable('sample_cost', 'sample_cost.c', dependencies: live)
