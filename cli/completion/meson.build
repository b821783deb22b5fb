install_data(
  'prof-top.bash',
  rename: 'prof-top',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data(
  'prof-top.zsh',
  rename: '_prof-top',
  install_dir: get_option('datadir') / 'zsh/site-functions',
)
