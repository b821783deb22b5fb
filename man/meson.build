scdoc = find_program('scdoc', native: true, required: false)

man_pages = []
foreach page : scdoc.found() ? ['prof-top.1', 'prof-top-agent.3', 'prof-top-jit.3'] : []
  man_pages += custom_target(
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
