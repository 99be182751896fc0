device_sources += files(
  'arithmetic.c',
  'broadcast.c',
  'cast.c',
  'chain.c',
  'complex_parts.c',
  'elementwise.c',
  'logic.c',
  'loops/complex.c',
  'loops/loops.c',
  'numeric.c',
  'reduce.c',
  'scan.c',
  'segment.c',
  'special.c',
  'vectors.c',
)

# GCC turns a choice between floats into a blend only if it need not keep their exception flags.
math_loop_args = ['-fno-trapping-math']
# Under a sanitizer no loop vectorises, and trying takes minutes.
math_loop_args += get_option('b_sanitize') == 'none' ? '-O3' : '-Og'
# A second, narrower vector loop after each of several hundred would double the time to compile.
if cc.get_id() == 'gcc'
  math_loop_args += '--param=vect-epilogues-nomask=0'
endif
math_loops = [
  static_library(
    'hr_math_loops',
    'loops/loops_plain.c',
    c_args: math_loop_args,
    dependencies: common_dep,
  ),
]
if is_x86
  math_loops += static_library(
    'hr_math_loops_avx2',
    'loops/loops_avx2.c',
    c_args: math_loop_args + avx2_args,
    dependencies: common_dep,
  )
endif
device_variants += math_loops
