deep_sources = files('collector.c', 'gaps.c', 'program.c')
if have_bpf
  deep_sources += custom_target(input: 'overflow.bpf.c', output: 'overflow.skel.h', kwargs: bpf_skeleton)
endif

deep = declare_dependency(
  link_with: static_library('deep', deep_sources, dependencies: bpf),
  dependencies: bpf,
)
