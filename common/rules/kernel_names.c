/* NVIDIA documents none of these names. The rules come from real traces, from the names inside the
 * CUDA libraries, and from the sources of ROCm's; docs/traces.md lists what they cannot tell. */
#include "common/rules/kernel_names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/ascii.h"
#include "common/base/id.h"
#include "common/base/text.h"
#include "common/rules/kernel_dtypes.h"

/* The first rule whose pattern matches decides. A pattern is terms that must all occur in the name,
 * separated by spaces; one that starts with '!' must not. A term is alternatives, separated by '|'.
 * In those:
 *   ^  is the start of an identifier
 *   #  is a number
 *   :  is the end of a namespace: "::", or the length that starts the next mangled identifier
 * A letter matches its capital too. */
struct rule {
    const char *pattern, *family;
    enum tensor_core tensor_core;
    enum dtype dtype; /* if there is no reader */
    dtype_reader *read_dtype;
};

#define YES TENSOR_CORE_YES
#define NO TENSOR_CORE_NO
#define UNSURE TENSOR_CORE_UNKNOWN
#define ALWAYS(dtype) DTYPE_##dtype, NULL
#define READ(reader) DTYPE_UNKNOWN, dtype_from_##reader

#define GPU_GENERATION "maxwell_|pascal_|volta_|turing_|ampere_|hopper_"
#define INSTRUCTION_SHAPE "884|1688|16816|16832|8816|8832"
#define XMMA_TENSOR_CORES "tensor#|warpgroupsize"
#define XMMA_HELPERS                                                                               \
    "split_k_kernel|segment_k_reduction|dbn_apply_kernel|bn_stats_kernel|cuda_reorder_"
#define CUTLASS_NAME "cutlass_#_|cutlass_tensorop|cutlass_simt|cutlass_wmma|cutlass#x_|cutlass_sm#"
#define CUTLASS_TENSOR_CORES "tensorop|gmma|^umma|wmma|warpspecialized|sm#_#x#x#_"
#define ATTENTION "flash_fwd|flash_bwd|flash:|flashattn|fmha|^flash_attn|_sdpa_"
#define PYTORCH "^at:native|^at:cuda|^at_cuda_detail"
#define MMA "^mma|_mma|wmma|gmma|hmma|imma"
#define AMD_MMA "mfma|xdlops|_xdl_"
#define PRODUCTS "gemm|matmul|mul_mat|_mm_|_mm<|linear_|mlp|expert|attention|attn|conv#d|conv_"
#define COMPOSABLE "^ck:|^ck_tile:"
#define READS_KV_CACHE "^kernel_unified_attention|^kernel_paged_attention"
#define WRITES_KV_CACHE "reshape_and_cache"
#define COLLECTIVES                                                                                \
    "all_reduce|allreduce|all_gather|allgather|reduce_scatter|reducescatter|all_to_all|alltoall|"  \
    "all2all|cross_device_reduce|^quickreduce|^multimem_"
#define COMMUNICATORS                                                                              \
    "^nvshmem|^rocshmem|^deep_ep:|^mscclpp|^userbuffers_|^mori:|^epdispatch|^epcombine|"           \
    "^symmetric_memory:|^pplx:|^uccl:"

static const char communication_families[] = "nccl comm";

static const struct rule rules[] = {
    /* Inductor's names list the ops that were fused, and not what the kernel does. */
    {"^triton_poi_|^triton_red_|^triton_per_|^triton_for_|^triton_spl_", "triton", NO,
     ALWAYS(UNKNOWN)},
    {"^triton_", "triton", UNSURE, ALWAYS(UNKNOWN)},

    /* Collectives that only move bytes are named as if they summed int8. */
    {"^nccl|^rccl reduce", "nccl", NO, READ(tag)},
    {"^msccl kernel_sum|kernel_prod|kernel_m", "nccl", NO, READ(tag)},
    {"^nccl|^rccl|^mscclkernel", "nccl", NO, ALWAYS(UNKNOWN)},
    /* A product that is fused with a collective still computes. */
    {COLLECTIVES "|" COMMUNICATORS " !gemm|matmul|^at:native", "comm", NO, READ(first_type)},

    /* Tensile writes the kernels of rocBLAS and hipBLASLt. MI is a matrix instruction's shape. */
    {"cijk_a|cij_a _mi#x#", "tensile", YES, READ(tensile)},
    {"cijk_a|cij_a !_mt#x#", "tensile", UNSURE, READ(tensile)},
    {"cijk_|cij_a", "tensile", NO, READ(tensile)},
    {"^paged_attention_ll4mi mfma", "attention", YES, READ(first_type)},
    {"^paged_attention_ll4mi reduce", "attention", NO, READ(first_type)},
    {COMPOSABLE " fmha dot|convert|combine|appendkv", "attention", NO, READ(composable_operands)},
    {COMPOSABLE " fmha", "attention", YES, READ(composable_operands)},
    {COMPOSABLE " gemm _dl_|_dlops|gemmdl|dpp", "composable", NO, READ(composable_operands)},
    {COMPOSABLE " gemm|flatmm|wmma|" AMD_MMA, "composable", YES, READ(composable_operands)},
    {COMPOSABLE " !attention|attn|conv_", "composable", NO, READ(composable_operands)},
    {"^aiter: ^pa_|^mla_ !reduce|metadata", "attention", YES, READ(product)},
    {"^aiter: ^fmoe_|#gemm_ !<", "aiter", YES, READ(aiter_product)},
    {"^wvsplitkq", "other-gemm", YES, ALWAYS(FP8)}, /* its first type is the output's */
    {"^igemm_ _gtcx|_gtc_", "miopen", YES, READ(tag)},
    {"^naive_conv _ushort", "miopen", NO, ALWAYS(BF16)},
    {"^miopen|^mlir_gen_ convfury|convrage|igemm", "miopen", UNSURE, READ(data)},
    {"^igemm_fwd|^igemm_bwd|^igemm_wrw|^igemm_v4r1|^naive_conv", "miopen", NO, READ(tag)},
    /* The "half" of MIOpen's transposes is only a width. */
    {"^miopen|^batched_transpose_|^subtensorop|^op#dtensor|^optensor|^transpose_nchw2|"
     "^transpose_cnhw2|^im#d2col|^col2im#d",
     "miopen", NO, READ(data)},
    {"^rocblas_|^rocsolver !gemm", "rocblas", NO, READ(first_type)},
    {"^__amd_rocclr_", "custom", NO, ALWAYS(UNKNOWN)},

    /* Triton's own library, and the attention that vLLM and PyTorch for ROCm write in Triton. */
    {"^_matmul_|^_p_matmul_ xbf16x|xfp#x|xfp8e|xmxfp4x", "triton", YES, READ(output_then_operands)},
    {READS_KV_CACHE "|^attn_fwd|^bwd_kernel_dk_dv|^bwd_kernel_dq|^bwd_kernel_fuse", "attention",
     YES, READ(data)},

    {"^nvjet_", "cublaslt-nvjet", YES, READ(nvjet_code)},

    /* cuDNN's attention says f16 for bf16 too. */
    {"^cudnn_generated _sdpa_ mma|flash_fprop|flash_bprop", "attention", YES, ALWAYS(UNKNOWN)},
    {"^cudnn_generated _sdpa_", "attention", UNSURE, ALWAYS(UNKNOWN)},
    {ATTENTION " preprocess|postprocess|dot_do_o|convert_d|clear_dk|combine|prepare_varlen|reduce|"
               "_odo_|dq_convert|dq_shuffle",
     "attention", NO, READ(operand_type)},
    {"^fmha_cutlass _sm5|_sm6", "attention", NO, READ(tag)},
    {"^fmha_cutlass _f32_ _sm7", "attention", NO, READ(tag)},
    {"^fmha_cutlass", "attention", YES, READ(tag)},
    {"^fmhasm#", "attention", YES, READ(tag)},
    /* Kernels for one query, or for a GPU without Tensor Cores. */
    {ATTENTION " _vec<|_vec_|_tile<|_tile_ext|simt", "attention", UNSURE, READ(operand_type)},
    {WRITES_KV_CACHE, "custom", NO, READ(first_type)},
    {ATTENTION "|^batchprefill|^attention_kernel_batched", "attention", YES, READ(operand_type)},

    /* These carry the name of the product that they serve, but only add up or rearrange. */
    {"xmma cudnn|fprop|grad " XMMA_HELPERS, "cudnn-xmma", NO, READ(xmma)},
    {"xmma " XMMA_HELPERS, "cublas-xmma", NO, READ(xmma)},
    /* "xmma" alone says nothing: its ffma kernels use the ordinary cores. */
    {"sm#_xmma_ cudnn|fprop|grad_ " XMMA_TENSOR_CORES, "cudnn-xmma", YES, READ(tag)},
    {"sm#_xmma_ cudnn|fprop|grad_ fma|idp|depthwise", "cudnn-xmma", NO, READ(tag)},
    {"sm#_xmma_ cudnn|fprop|grad_", "cudnn-xmma", UNSURE, READ(tag)},
    {"sm#_xmma_ " XMMA_TENSOR_CORES, "cublas-xmma", YES, READ(tag)},
    {"sm#_xmma_ fma|idp", "cublas-xmma", NO, READ(tag)},
    {"sm#_xmma_", "cublas-xmma", UNSURE, READ(tag)},
    {"xmma dmma_", "cublas-xmma", YES, READ(first_type)},
    {"xmma hmma_|imma_|gmma_", "cudnn-xmma", YES, READ(xmma)},

    /* Nine bf16 products that together are as exact as one in fp32. */
    {CUTLASS_NAME " #xbf16", "cutlass", YES, ALWAYS(FP32)},
    {CUTLASS_NAME " cudnn tensorop|wmma", "cudnn-cutlass", YES, READ(routine)},
    {CUTLASS_NAME " cudnn simt", "cudnn-cutlass", NO, READ(routine)},
    {CUTLASS_NAME " tensorop|wmma", "cutlass", YES, READ(routine)},
    {CUTLASS_NAME " simt", "cutlass", NO, READ(routine)},
    {"^cutlass cudnn reducesplitk|mmasimt", "cudnn-cutlass", NO, READ(first_type)},
    {"^cutlass cudnn " CUTLASS_TENSOR_CORES, "cudnn-cutlass", YES, READ(tensor_core_operand)},
    {"^cutlass reducesplitk|mmasimt", "cutlass", NO, READ(first_type)},
    {"^cutlass " CUTLASS_TENSOR_CORES, "cutlass", YES, READ(tensor_core_operand)},

    /* Before Ampere, Tensor Cores take fp32 only by rounding it to fp16. */
    {"volta_s#gemm_|turing_s#gemm_", "cublas", YES, ALWAYS(FP16)},
    {"volta_s#cudnn_|turing_s#cudnn_", "cudnn", YES, ALWAYS(FP16)},
    {GPU_GENERATION " #cudnn " INSTRUCTION_SHAPE, "cudnn", YES, READ(routine)},
    {GPU_GENERATION " cudnn_", "cudnn", NO, READ(routine)},
    {GPU_GENERATION " #gemm " INSTRUCTION_SHAPE, "cublas", YES, READ(routine)},
    /* From Ampere on, fp64 has Tensor Cores that the name does not show. */
    {"ampere_|hopper_ _dgemm|_zgemm|_gzgemm", "cublas", UNSURE, READ(routine)},
    {GPU_GENERATION " gemm", "cublas", NO, READ(routine)},
    {"gemm_#x#x#_nn|gemm_#x#x#_nt|gemm_#x#x#_tn|gemm_#x#x#_tt|gemm_sm#_ldg ^sgemm|^hgemm|^dgemm",
     "cublas", NO, READ(routine)},

    /* Copies that convert name only what they write, and opaque types only a width. */
    {PYTORCH " direct_copy_kernel loadwithcast", "aten", NO, ALWAYS(UNKNOWN)},
    {PYTORCH " opaquetype|vectorized_gather", "aten", NO, ALWAYS(UNKNOWN)},
    {PYTORCH " elementwise_kernel_with_index", "aten", NO, READ(first_type)},
    {PYTORCH " tinygemm", "aten", YES, ALWAYS(UNKNOWN)},
    {"^rocprim:|^hipcub:", "cub", NO, READ(any_type)},
    {"^cub:|^thrust:cuda_cub|^thrust:thrust_ ^device|cuda_cub", "cub", NO, READ(any_type)},
    {PYTORCH "|^softmax_warp_|^cunn_|^indexing_backward_", "aten", NO, READ(any_type)},
    {"^phi:|^paddle: " MMA "|weightonly|weight_only|cutlass", "paddle", UNSURE, READ(first_type)},
    {"^phi:|^paddle:|^eigen:", "paddle", NO, READ(any_type)},

    /* The libraries' helpers, and their kernels for shapes that fit no tile. */
    {"^cudnn_generated|^cudnn:fusion mma", "cudnn", YES, ALWAYS(UNKNOWN)},
    {"first_layer|^rnn_ _hmma|_imma", "cudnn", YES, READ(operand_type)},
    {"^rnn_persist_", "cudnn", UNSURE, READ(first_type)},
    {"^cudnn_generated|first_layer|_hmma|_imma cudnn", "cudnn", UNSURE, READ(first_type)},
    {"cudnn|convolve_|convolvend_|grad_alg#|grad_engine|^bn_fw_|^bn_bw_|^softmax_fw_|^softmax_bw_|"
     "grad2d_|^fft#d_|winograd|nchwtonhwc|nhwctonchw|addpaddingkernel|^conv2d_grouped|"
     "^conv2d_c1_k1|^flip_filter|^pointwise_mult_and_sum|^im2col4d",
     "cudnn", NO, READ(first_type)},
    {"^cublas _imma_dgemm", "cublas", YES, ALWAYS(FP64)}, /* emulated with integers */
    {"^cublasgemvtensor", "cublas", NO, READ(operand_type)},
    {"cublas|^gemv|^gemmk1|^gemmsn_|^batch_gemm_kernel|^gemm_kernel#x#|^magma_|splitkreduce|"
     "gemm_largek|trsm_|trsv_",
     "cublas", NO, READ(first_type)},

    /* Others' kernels are known only by telling words. */
    {"^deep_gemm: _gemm_", "other-gemm", YES, READ(narrowest_tag)},
    {"^deep_gemm:", "custom", UNSURE, READ(first_type)},
    {"marlin|machete repack|prepack|permute_cols", "custom", NO, READ(first_type)},
    {"marlin|machete", "other-gemm", YES, READ(operand_type)},
    {"^bmm_|^gemm_ _m#x#x#_", "other-gemm", YES, READ(output_then_operands)},
    {"^cutlass gemm fp8|fp4", "other-gemm", YES, READ(operand_type)},
    {"^cutlass", "cutlass", UNSURE, READ(operand_type)},
    {"^fbgemm_gpu:", "custom", NO, READ(first_type)},
    {AMD_MMA, "other-gemm", YES, READ(product)},
    {MMA "|" PRODUCTS " !dequant|reduce_kernel", "custom", UNSURE, READ(product)},
    {MMA "|" PRODUCTS, "custom", UNSURE, READ(data)},
    /* These name the type that they compute in before those of their data. */
    {"^transformer_engine: unary_|gated_act|dgelu", "custom", NO, READ(operand_type)},
    {"<|^_z norm|softmax|rotary|rope|embedding|_embs_|quant|cast|reduce|elementwise|multi_tensor|"
     "glu|gelu|silu|relu|act_and_mul|dropout|permute|gather|scatter|topk|sort|copy|adam|bias|"
     "entropy",
     "custom", NO, READ(first_type)},
    {"", "custom", UNSURE, READ(data)},
};

static bool starts_identifier(const char *name, const char *at) {
    /* In a mangled name, the identifier's length comes before it. */
    return at == name || !strchr("abcdefghijklmnopqrstuvwxyz_", small_letter(at[-1]));
}

static bool alternative_is_at(const char *name, const char *at, const char *pattern) {
    for (; *pattern && *pattern != ' ' && *pattern != '|'; pattern++) {
        if (*pattern == '^') {
            if (!starts_identifier(name, at))
                return false;
        } else if (*pattern == '#' || *pattern == ':') {
            size_t length = strspn(at, *pattern == ':' && *at == ':' ? ":" : "0123456789");
            if (!length)
                return false;
            at += length;
        } else if (*pattern == small_letter(*at)) {
            at++;
        } else {
            return false;
        }
    }
    return true;
}

static bool term_occurs(const char *name, const char *term) {
    for (;; term++) {
        char first = term[*term == '^'];
        for (const char *at = name; *at; at++)
            if ((first == small_letter(*at) || first == '#') && alternative_is_at(name, at, term))
                return true;
        term += strcspn(term, "| ");
        if (*term != '|')
            return false;
    }
}

static bool matches(const char *name, const char *pattern) {
    while (*pattern) {
        bool is_barred = *pattern == '!';
        if (term_occurs(name, pattern + is_barred) == is_barred)
            return false;
        pattern += strcspn(pattern, " ");
        pattern += *pattern == ' ';
    }
    return true;
}

static enum kv_cache_use kv_cache_use_of(const char *name) {
    if (matches(name, READS_KV_CACHE))
        return KV_CACHE_READS;
    if (!matches(name, WRITES_KV_CACHE))
        return KV_CACHE_UNUSED;
    return matches(name, "kvcachedatatype)0|kvcachedatatypee0e") ? KV_CACHE_COPIES
                                                                 : KV_CACHE_MAY_CONVERT;
}

struct kernel_traits kernel_classify(const char *name) {
    const struct rule *rule = rules;
    while (!matches(name, rule->pattern))
        rule++;
    return (struct kernel_traits){
        .family = rule->family,
        .dtype = rule->read_dtype ? rule->read_dtype(name) : rule->dtype,
        .tensor_core = rule->tensor_core,
        .is_communication = text_is_among(rule->family, communication_families),
        .bits = (uint8_t)activation_bits(name),
        .kv_cache = kv_cache_use_of(name),
    };
}

struct kernel_labels kernel_settle(struct kernel_traits kernel, enum op_class op_class,
                                   enum dtype op_dtype) {
    /* An op says fp32 whether or not its kernel rounds to tf32. */
    bool may_be_tf32 = op_dtype == DTYPE_FP32 && kernel.tensor_core != TENSOR_CORE_NO &&
                       (op_class_has_flops(op_class) || op_class == CLASS_OTHER);
    /* An op may quantize its inputs before it multiplies them. */
    bool op_tells = op_dtype != DTYPE_OTHER && !may_be_tf32 &&
                    (!kernel.bits || kernel.bits == dtype_bits[op_dtype]);
    return (struct kernel_labels){
        .op_class = kernel.is_communication ? CLASS_COMM : op_class,
        .kernel_dtype = kernel.dtype == DTYPE_UNKNOWN && op_tells ? op_dtype : kernel.dtype,
    };
}

void kernel_name_for_storage(char stored[KERNEL_NAME_MAX + 1], const char *name) {
    if (strnlen(name, KERNEL_NAME_MAX + 1) <= KERNEL_NAME_MAX) {
        utf8_copy(stored, KERNEL_NAME_MAX + 1, name);
        return;
    }
    char ending[sizeof "...0123456789abcdef"];
    snprintf(ending, sizeof ending, "...%016" PRIx64, id_hash(ID_HASH_START, name));
    size_t length = utf8_copy(stored, KERNEL_NAME_MAX + 1 - strlen(ending), name);
    memcpy(stored + length, ending, sizeof ending);
}
