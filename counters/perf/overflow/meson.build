overflow_sources = files('collector.c', 'gaps.c', 'program.c')
if have_bpf
  overflow_sources += custom_target(input: 'overflow.bpf.c', output: 'overflow.skel.h', kwargs: bpf_skeleton)
endif

overflow = declare_dependency(
  link_with: static_library('overflow', overflow_sources, dependencies: bpf),
  dependencies: bpf,
)
