analyzer_sources += files('bars.c', 'calls.c', 'firefox.c', 'flame.c', 'folded.c', 'gzip.c', 'html.c', 'marks.c',
  'page_data.c', 'page_json.c', 'page_table.c', 'places.c', 'pprof.c', 'scope.c', 'sites.c', 'stack_table.c',
  'page_answers.c', 'svg.c', 'trace.c')
analyzer_libraries += [dependency('libprotobuf-c'), dependency('zlib'), dependency('gsl')]

analyzer_sources += custom_target('pprof-messages',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
            '@INPUT@'])

# The page's scripts share one scope, and run in this order.
page_scripts = []
foreach name : ['dom', 'format', 'model', 'names', 'stacks', 'pattern', 'search', 'state', 'table',
                'functions', 'flame-layout', 'flame-facts', 'flame', 'histogram', 'detail-parts',
                'detail-sampled', 'detail', 'timeline-layout', 'timeline-paint', 'timeline',
                'slowest', 'answers', 'notes', 'main']
  page_scripts += 'page' / name + '.js'
endforeach

foreach name, inputs : {
  'page_html': ['page/index.html'],
  'page_css': ['page/theme.css', 'page/layout.css', 'page/views.css'],
  'page_js': page_scripts,
  'svg_css': ['svg/flame.css'],
  'svg_js': ['page/pattern.js', 'svg/flame.js'],
}
  analyzer_sources += custom_target(name,
    input: inputs,
    output: name + '.c',
    command: ['sh', files('embed.sh'), 'asset_' + name, '@INPUT@'],
    capture: true)
endforeach
