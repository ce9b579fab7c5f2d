#include "tests/unit/unit.h"

#include "common/op_classes.h"

UNIT_TEST(names_lead_to_classes) {
    static const char *const cases[][2] = {
        {"aten::addmm_", "matmul"},
        {"aten::_scaled_grouped_mm_v2", "matmul"},
        {"aten::mkldnn_rnn_layer_backward", "matmul"},
        {"aten::_thnn_fused_lstm_cell", "elementwise"},
        {"aten::upsample_linear1d", "other"},
        {"aten::cummax", "reduce"},
        {"aten::_convert_indices_from_coo_to_csr", "other"},
        {"aten::_slow_conv2d_forward", "conv"},
        {"aten::mkldnn_reorder_conv2d_weight", "memory"},
        {"aten::_efficient_attention_backward", "attention"},
        {"aten::_native_batch_norm_legit_no_training", "norm"},
        {"aten::_foreach_norm", "reduce"},
        {"aten::_foreach_addcdiv_", "elementwise"},
        {"aten::_log_softmax_backward_data", "reduce"},
        {"aten::_to_copy", "cast"},
        {"aten::copy_", "memory"},
        {"aten::slice", "view"},
        {"aten::slice_backward", "memory"},
        {"c10d::allreduce_", "comm"},
        {"flash_attn::_flash_attn_varlen_forward", "attention"},
        {"quantized::linear_prepack", "memory"},
        {"mine::linear_schedule", "other"},
        {"fsdp::all_gather_copy_in", "memory"},
        {"mine::add", "other"},
        {"aten::", "other"},
        {"", "other"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(op_class_names[torch_op_class(cases[i][0])], cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_lead_to_classes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
