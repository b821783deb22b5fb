scheduler_sources = files('tracer.c')
if have_bpf
  scheduler_sources += custom_target(input: 'scheduler.bpf.c', output: 'scheduler.skel.h', kwargs: bpf_skeleton)
endif

scheduler = declare_dependency(
  link_with: static_library('scheduler', scheduler_sources, dependencies: bpf),
  dependencies: bpf,
)
