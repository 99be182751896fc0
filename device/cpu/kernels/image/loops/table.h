/* Defines the table LOOPS, for the instruction set that the including file is compiled for. */
#include "device/cpu/kernels/image/loops/colour.h"
#include "device/cpu/kernels/image/loops/filter.h"
#include "device/cpu/kernels/image/loops/warp.h"

#define REAL float
#define MAGNITUDE fabsf
#define NAME(name) name
#include "device/cpu/kernels/image/loops/hsv_template.h"

#define REAL double
#define MAGNITUDE fabs
#define NAME(name) name##_doubles
#include "device/cpu/kernels/image/loops/hsv_template.h"

const hr_image_loops LOOPS = {
    .add_rows = add_rows,
    .filter_rows = filter_rows,
    .warp_nearest = warp_nearest,
    .warp_bilinear = warp_bilinear,
    .turn_hue = turn_hue,
    .scale_saturation = scale_saturation,
    .rgb_to_hsv = rgb_to_hsv,
    .hsv_to_rgb = hsv_to_rgb,
    .rgb_to_hsv_doubles = rgb_to_hsv_doubles,
    .hsv_to_rgb_doubles = hsv_to_rgb_doubles,
};
