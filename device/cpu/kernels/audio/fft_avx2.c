typedef float eight_floats __attribute__((vector_size(32)));
typedef double four_doubles __attribute__((vector_size(32)));

#define REAL float
#define VECTOR eight_floats
#define NAME(name) name##_floats
#define VARIANT hr_fft_avx2_floats
#include "device/cpu/kernels/audio/fft_template.h"

#define REAL double
#define VECTOR four_doubles
#define NAME(name) name##_doubles
#define VARIANT hr_fft_avx2_doubles
#include "device/cpu/kernels/audio/fft_template.h"
