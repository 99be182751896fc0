#include "device/cpu/kernels/families.h"

/* clang-format off */
#define FAMILIES(X) \
    X(hr_assertion_ops) \
    X(hr_branch_ops) \
    X(hr_loop_ops) \
    X(hr_print_ops) \
    X(hr_table_ops) \
    X(hr_table_file_ops) \
    X(hr_variable_ops) \
    X(hr_array_fill_ops) \
    X(hr_array_block_ops) \
    X(hr_array_diagonal_ops) \
    X(hr_array_gather_ops) \
    X(hr_array_index_ops) \
    X(hr_array_join_ops) \
    X(hr_array_partition_ops) \
    X(hr_array_range_ops) \
    X(hr_array_rearrange_ops) \
    X(hr_array_reshape_ops) \
    X(hr_array_scatter_ops) \
    X(hr_array_shape_ops) \
    X(hr_array_shift_ops) \
    X(hr_array_split_ops) \
    X(hr_array_strided_slice_ops) \
    X(hr_list_read_ops) \
    X(hr_list_write_ops) \
    X(hr_linear_convolution_ops) \
    X(hr_linear_einsum_ops) \
    X(hr_linear_matmul_ops) \
    X(hr_linear_pooling_ops) \
    X(hr_linear_solve_ops) \
    X(hr_search_bounds_ops) \
    X(hr_search_rank_ops) \
    X(hr_search_unique_ops) \
    X(hr_math_arithmetic_ops) \
    X(hr_math_cast_ops) \
    X(hr_math_complex_ops) \
    X(hr_math_logic_ops) \
    X(hr_math_reduce_ops) \
    X(hr_math_scan_ops) \
    X(hr_image_colour_ops) \
    X(hr_image_crop_ops) \
    X(hr_math_segment_ops) \
    X(hr_math_special_ops) \
    X(hr_math_vector_ops) \
    X(hr_image_decode_ops) \
    X(hr_image_draw_ops) \
    X(hr_image_encode_ops) \
    X(hr_image_patch_ops) \
    X(hr_image_resize_ops) \
    X(hr_image_scale_ops) \
    X(hr_image_suppress_ops) \
    X(hr_image_warp_ops) \
    X(hr_audio_mfcc_ops) \
    X(hr_audio_spectrogram_ops) \
    X(hr_audio_transform_ops) \
    X(hr_audio_wav_ops) \
    X(hr_random_bounding_box_ops) \
    X(hr_random_candidate_ops) \
    X(hr_random_count_ops) \
    X(hr_random_draw_ops) \
    X(hr_random_gamma_ops) \
    X(hr_random_index_shuffle_ops) \
    X(hr_random_truncated_normal_ops) \
    X(hr_random_multinomial_ops) \
    X(hr_random_shuffle_ops) \
    X(hr_parse_convert_ops) \
    X(hr_parse_csv_ops) \
    X(hr_parse_decompress_ops) \
    X(hr_parse_example_ops) \
    X(hr_parse_sequence_example_ops) \
    X(hr_parse_raw_ops) \
    X(hr_string_base64_ops) \
    X(hr_string_case_ops) \
    X(hr_string_format_ops) \
    X(hr_string_hash_ops) \
    X(hr_ragged_dense_ops) \
    X(hr_ragged_nested_ops) \
    X(hr_ragged_range_ops) \
    X(hr_ragged_variant_ops) \
    X(hr_sparse_arithmetic_ops) \
    X(hr_sparse_count_ops) \
    X(hr_sparse_cross_ops) \
    X(hr_sparse_dense_ops) \
    X(hr_sparse_edit_distance_ops) \
    X(hr_sparse_empty_row_ops) \
    X(hr_sparse_matmul_ops) \
    X(hr_sparse_rearrange_ops) \
    X(hr_sparse_reduce_ops) \
    X(hr_sparse_set_ops) \
    X(hr_sparse_serialize_ops) \
    X(hr_string_join_ops) \
    X(hr_string_ngram_ops) \
    X(hr_string_regex_ops) \
    X(hr_string_split_ops) \
    X(hr_string_unicode_ops) \
    X(hr_string_substring_ops) \
    /* one line for each table */
/* clang-format on */

#define DECLARE(table) extern const hr_op_def table[];
FAMILIES(DECLARE)

#define LIST(table) table,
const hr_op_def *const hr_cpu_op_families[] = {FAMILIES(LIST) NULL};
