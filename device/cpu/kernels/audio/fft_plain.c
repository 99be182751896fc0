#define REAL float
#define VECTOR float
#define NAME(name) name##_floats
#define VARIANT hr_fft_plain_floats
#include "device/cpu/kernels/audio/fft_template.h"

#define REAL double
#define VECTOR double
#define NAME(name) name##_doubles
#define VARIANT hr_fft_plain_doubles
#include "device/cpu/kernels/audio/fft_template.h"
