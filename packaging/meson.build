install_headers('../include/hwprof.h')
import('pkgconfig').generate(name: 'hwprof',
  description: 'Named regions for the hwprof profiler; a header with nothing to link',
  variables: ['preload=${libdir}/libhwprof.so'])

# The man pages and completions come from the program's own --help, so it must be able to run.
if not get_option('library') or not get_option('analyzer') or meson.is_cross_build()
  subdir_done()
endif

generate = [find_program('generate'), hwprof, '@OUTPUT@']
generator_sources = files('help_text.py', 'man_pages.py', 'completions.py', 'man/hwprof.1.scd',
  'completions/hwprof.bash', 'completions/hwprof.zsh')
scdoc = find_program('scdoc', native: true)

pages = ['hwprof.1']
foreach command : ['record', 'report', 'list', 'doctor', 'explain', 'diff', 'compare', 'export',
                   'attach', 'detach', 'start', 'stop', 'reset', 'save', 'top', 'serve', 'heap',
                   'slowest', 'why']
  pages += 'hwprof-@0@.1'.format(command)
endforeach
custom_target('command pages', output: pages, command: generate, depend_files: generator_sources,
  install: true, install_dir: get_option('mandir') / 'man1')

foreach page : ['hwprof.3', 'hwprof.7']
  custom_target(page, input: 'man' / page + '.scd', output: page,
    command: scdoc, feed: true, capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
endforeach

custom_target('completions', output: ['hwprof.bash', '_hwprof'],
  command: generate, depend_files: generator_sources, install: true,
  install_dir: [get_option('datadir') / 'bash-completion/completions', get_option('datadir') /
                (get_option('prefix') == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions')])
