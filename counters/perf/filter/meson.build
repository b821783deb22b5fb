filter_sources = files('filter.c', 'side_band.c')
if have_bpf
  filter_sources += custom_target(input: 'filter.bpf.c', output: 'filter.skel.h', kwargs: bpf_skeleton)
endif

sample_filter = declare_dependency(
  link_with: static_library('sample_filter', filter_sources, dependencies: bpf),
  dependencies: bpf,
)
