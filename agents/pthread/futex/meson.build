pthread_needs += bpf
if have_bpf
  pthread_sources += [
    files('history.c', 'ledger.c', 'level.c', 'locks.c', 'reason.c', 'tracer.c'),
    custom_target(input: 'waits.bpf.c', output: 'waits.skel.h', kwargs: bpf_skeleton),
  ]
endif
