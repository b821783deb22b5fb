# To use a BPF program, depend on `bpf` and, if have_bpf, add this to the sources:
#   custom_target(input: 'name.bpf.c', output: 'name.skel.h', kwargs: bpf_skeleton)
bpf_architectures = {'x86_64': 'x86', 'aarch64': 'arm64'}
libbpf = dependency('libbpf', version: '>=1.0', required: get_option('bpf'))
clang = find_program('clang', native: true, required: get_option('bpf'))
bpftool = run_command('find-bpftool', check: false).stdout().strip()
have_bpf = get_option('bpf').require(
  bpftool != '',
  error_message: 'no bpftool runs. Install bpftool, or on Ubuntu linux-tools-generic',
).allowed() and libbpf.found() and clang.found()

bpf_needs = [os]
bpf_args = []
bpf_sources = files('loader.c')
if have_bpf
  bpf_needs += libbpf
  bpf_sources += files('kernel_types.c', 'mapped_rings.c', 'object.c')
  bpf_args += '-DPT_HAVE_BPF'
  bpf_skeleton = {
    'depfile': '@BASENAME@.d',
    'command': [
      find_program('compile'),
      clang,
      bpftool,
      bpf_architectures[host_machine.cpu_family()],
      meson.project_source_root(),
      '@INPUT@',
      '@OUTPUT@',
      '@DEPFILE@',
      cc.cmd_array(),
      get_option('c_args'),
    ],
  }
endif

bpf = declare_dependency(
  link_with: static_library('bpf_loader', bpf_sources, c_args: bpf_args, dependencies: bpf_needs),
  compile_args: bpf_args,
  dependencies: bpf_needs,
)
