/* The parts of the PJRT back end that need no plugin. */
#include "unit.h"

#include "backend/pjrt/arithmetic.h"
#include "backend/pjrt/libtpu.h"
#include "backend/pjrt/lowering.h"
#include "backend/pjrt/plugin.h"
#include "backend/pjrt/rocm.h"
#include "backend/pjrt/stablehlo.h"
#include "fake_root.h"

static gs_error err;

TEST(kinds_match_whole_names) {
    static const char *const kinds[][2] = {
        {"TPU v4", "v4"},   {"TPU v5 lite", "v5e"}, {"TPU v5e", "v5e"}, {"TPU v5", "v5p"},
        {"TPU v5p", "v5p"}, {"TPU v6 lite", "v6e"}, {"TPU v6e", "v6e"}, {"TPU7x", "v7"},
        {"TPU7", "v7"},     {"TPU v7x", "v7"},      {"TPU8i", "8i"},    {"TPU8t", "8t"}};
    for (size_t i = 0; i < GS_COUNT(kinds); i++)
        assert_string_equal(gs_find_device_spec(kinds[i][0])->tpu_gen, kinds[i][1]);
    assert_null(gs_find_device_spec("TPU v6"));
    assert_null(gs_find_device_spec("TPU8"));
    assert_null(gs_find_device_spec(""));
    for (const gs_device_spec *spec = gs_device_specs; spec->name; spec++)
        for (size_t i = 0; i < GS_COUNT(spec->driver_names) && spec->driver_names[i]; i++)
            assert_ptr_equal(gs_find_device_spec(spec->driver_names[i]), spec);
}

static gs_plan_info arithmetic(const char *platform, const char *kind, gs_dtype type,
                               gs_precision wanted, gs_precision expected) {
    gs_case c = gs_make_case(type, 8, 8, 8);
    gs_gemm gemm = gs_case_gemm(&c);
    gs_plan_info info = {0};
    gs_dot dot = {.precision = GS_PRECISION_COUNT};
    assert_int_equal(
        gs_choose_arithmetic(platform, gs_find_device_spec(kind), &gemm, wanted, &dot, &info, &err),
        GS_OK);
    assert_int_equal(dot.precision, expected);
    return info;
}

TEST(math_says_what_the_matrix_unit_multiplies) {
    const gs_precision plain = GS_PRECISION_DEFAULT;
    const gs_precision high = GS_PRECISION_HIGH;
    assert_int_equal(arithmetic("tpu", "TPU7x", GS_FLOAT16, plain, plain).math, GS_BFLOAT16);
    assert_int_equal(arithmetic("tpu", "TPU7x", GS_FLOAT32, high, high).passes, 3);
    assert_int_equal(arithmetic("tpu", "TPU7x", GS_BFLOAT16, high, plain).passes, 0);
    assert_int_equal(arithmetic("tpu", "TPU7x", GS_FLOAT8_E5M2, plain, plain).math, GS_FLOAT8_E5M2);
    assert_int_equal(arithmetic("tpu", "TPU v6e", GS_FLOAT8_E4M3FN, plain, plain).math,
                     GS_BFLOAT16);
    assert_int_equal(arithmetic("tpu", "TPU v4", GS_FLOAT8_E4M3FN, plain, plain).math, GS_BFLOAT16);
    /* A GPU's float32 must not become TF32. */
    assert_int_equal(
        arithmetic("cuda", "NVIDIA H200", GS_FLOAT32, plain, GS_PRECISION_HIGHEST).math,
        GS_FLOAT32);
    assert_int_equal(arithmetic("cuda", "NVIDIA H200", GS_TFLOAT32, plain, plain).math,
                     GS_TFLOAT32);
}

TEST(a_signature_is_read_past_attributes_and_locations) {
    assert_string_equal(
        gs_signature_of_program(
            "#loc = loc(\"tensor<9xf32>\")\nmodule @jit_f {\n"
            "func.func public @main(%arg0: tensor<2x3xbf16> {x = dense<0> : tensor<1xi32>} "
            "loc(\"a{(\\\"\"),\n"
            "%arg1: tensor<3x4xbf16>) -> (tensor<2x4xf32> {jax.result_info = \"result\"}) {\n"
            "%0 = f : tensor<5xf32>")
            .text,
        "tensor<2x3xbf16>, tensor<3x4xbf16> -> tensor<2x4xf32>");
    assert_string_equal(gs_signature_of_program("@main(%a: tensor<2xi8> loc(\"open").text,
                        "tensor<2xi8>");
    assert_string_equal(gs_signature_of_program("HloModule m").text, "");
    gs_case c = gs_make_case(GS_INT8, 2, 3, 4);
    c.batch = 5;
    c.layout = GS_TT;
    gs_gemm gemm = gs_case_gemm(&c);
    char *text = gs_write_gemm(&gemm, (gs_dot){.operand_type = GS_INT8});
    assert_string_equal(gs_signature_of_program(text).text,
                        "tensor<5x4x2xi8>, tensor<5x3x4xi8> -> tensor<5x2x3xi32>");
    free(text);
}

TEST(an_options_type_follows_from_its_form) {
    static gs_pjrt_options options;
    char lines[] = "a=False\nb = 4\nc=1.0\nd=[0, 2]\ne=bfc\nf=\"7\"\ng=x=y";
    assert_int_equal(gs_pjrt_parse_options(lines, &options, &err), GS_OK);
    static const int types[] = {PJRT_BOOL,   PJRT_INT64,  PJRT_FLOAT, PJRT_INT64_LIST,
                                PJRT_STRING, PJRT_STRING, PJRT_STRING};
    static const size_t sizes[] = {1, 1, 1, 2, 3, 1, 3};
    assert_int_equal(options.count, GS_COUNT(types));
    for (size_t i = 0; i < options.count; i++) {
        assert_int_equal(options.values[i].type, types[i]);
        assert_int_equal(options.values[i].value_size, sizes[i]);
        assert_int_equal(options.values[i].name_size, 1);
    }
    assert_false(options.values[0].bool_value);
    assert_int_equal(options.values[3].int64_array_value[1], 2);
    char bad[] = "d=[0,x]";
    assert_int_equal(gs_pjrt_parse_options(bad, &options, &err), GS_INVALID);
}

TEST(the_preset_leaves_the_users_flags_alone) {
    const char *mine = "--xla_tpu_dvfs_p_state=3  --noxla_enable_async_all_gather "
                       "--xla_enable_async_collective_permute_more=false";
    setenv("LIBTPU_INIT_ARGS", mine, 1);
    gs_apply_tpu_preset();
    const char *flags = getenv("LIBTPU_INIT_ARGS");
    assert_string_equal(flags + strlen(mine),
                        " --xla_tpu_overlap_compute_collective_tc=true"
                        " --xla_enable_async_collective_permute=true"
                        " --xla_tpu_enable_all_experimental_scheduler_features=true"
                        " --xla_tpu_scoped_vmem_limit_kib=65536");
}

TEST(googles_network_adapter_is_no_tpu) {
    make_root();
    put("sys/bus/pci/devices/0000:00:04.0/vendor", "0x1ae0\n");
    put("sys/bus/pci/devices/0000:00:04.0/device", "0x0042\n");
    put("sys/bus/pci/devices/0000:00:05.0/vendor", "0x8086\n");
    put("sys/bus/pci/devices/0000:00:05.0/device", "0x006f\n");
    assert_int_equal(gs_count_tpu_chips(root), 0);
    put("sys/bus/pci/devices/0000:00:05.0/vendor", "0x1ae0\n");
    assert_int_equal(gs_count_tpu_chips(root), 1);
    remove_root();
}

TEST(the_two_functions_of_a_v7_are_one_chip) {
    make_root();
    for (int core = 0; core < 8; core++) {
        char name[96];
        GS_FORMAT(name, "sys/bus/pci/devices/0000:00:0%d.%d/vendor", core / 2, core % 2);
        put(name, "0x1ae0\n");
        GS_FORMAT(name, "sys/bus/pci/devices/0000:00:0%d.%d/device", core / 2, core % 2);
        put(name, "0x0076\n");
    }
    assert_int_equal(gs_count_tpu_chips(root), 4);
    remove_root();
}

/* The variables that gs_confine_libtpu leaves, given one that was set before. "-" is unset. */
static gs_choices_text confined(int chips, const char *name, const char *value) {
    static const char *const names[] = {"TPU_PROCESS_BOUNDS",    "TPU_CHIPS_PER_PROCESS_BOUNDS",
                                        "TPU_VISIBLE_CHIPS",     "CLOUD_TPU_TASK_ID",
                                        "TPU_PROCESS_ADDRESSES", "TPU_PROCESS_PORT"};
    for (size_t i = 0; i < GS_COUNT(names); i++)
        unsetenv(names[i]);
    unsetenv("TPU_CHIPS_PER_HOST_BOUNDS");
    unsetenv("TPU_VISIBLE_DEVICES");
    setenv(name, value, 1);
    gs_confine_libtpu(chips);
    gs_choices_text out = {""};
    for (size_t i = 0; i < GS_COUNT(names); i++)
        gs_append(out.text, sizeof out.text, " ", "%s", getenv(names[i]) ? getenv(names[i]) : "-");
    return out;
}

TEST(libtpu_is_confined_to_this_hosts_chips) {
    assert_string_equal(confined(4, "CLOUD_TPU_TASK_ID", "3").text,
                        "1,1,1 2,2,1 0,1,2,3 0 localhost:8476 8476");
    assert_string_equal(confined(1, "TPU_PROCESS_PORT", "9000").text,
                        "1,1,1 1,1,1 0 0 localhost:9000 9000");
    assert_string_equal(confined(8, "TPU_PROCESS_BOUNDS", "").text,
                        "1,1,1 - - 0 localhost:8476 8476");
    assert_string_equal(confined(8, "TPU_CHIPS_PER_HOST_BOUNDS", "2,4,1").text,
                        "1,1,1 2,4,1 - 0 localhost:8476 8476");
}

TEST(the_users_choice_of_chips_and_hosts_is_kept) {
    assert_string_equal(confined(4, "TPU_PROCESS_BOUNDS", "2,2,1").text, "2,2,1 - - - - -");
    assert_string_equal(confined(4, "TPU_VISIBLE_CHIPS", "2,3").text,
                        "1,1,1 1,2,1 2,3 0 localhost:8478 8478");
    assert_string_equal(confined(4, "TPU_VISIBLE_DEVICES", "1").text,
                        "1,1,1 1,1,1 - 0 localhost:8477 8477");
    assert_string_equal(confined(4, "TPU_CHIPS_PER_PROCESS_BOUNDS", "1,4,1").text,
                        "1,1,1 1,4,1 - 0 localhost:8476 8476");
}

TEST(an_instinct_is_told_from_a_cpus_own_graphics) {
    unsetenv("ROCR_VISIBLE_DEVICES");
    unsetenv("HIP_VISIBLE_DEVICES");
    unsetenv("CUDA_VISIBLE_DEVICES");
    make_root();
    put("sys/class/kfd/kfd/topology/nodes/0/properties", "simd_count 0\ngfx_target_version 0\n");
    put("sys/class/kfd/kfd/topology/nodes/1/properties", "gfx_target_version 90012\n");
    assert_int_equal(gs_find_amd_gpu(root), GS_NO_AMD_GPU);
    put("dev/kfd", "");
    assert_int_equal(gs_find_amd_gpu(root), GS_AMD_GRAPHICS);
    put("sys/class/kfd/kfd/topology/nodes/2/properties", "gfx_target_version 90402\n");
    assert_int_equal(gs_find_amd_gpu(root), GS_AMD_INSTINCT);
    setenv("HIP_VISIBLE_DEVICES", "-1", 1);
    assert_int_equal(gs_find_amd_gpu(root), GS_NO_AMD_GPU);
    remove_root();
}

/* The accumulator of an FP8 case whose compiled program has this text, or -1 if it is skipped. */
static int accumulator_of(const char *source, const char *hlo, bool fast_accum) {
    gs_case c = gs_make_case(GS_FLOAT8_E4M3FN, 8, 8, 8);
    c.fast_accum = fast_accum;
    gs_gemm gemm = gs_case_gemm(&c);
    gs_plan_info info = {0};
    const pjrt_program module = {.code = (char *)hlo, .code_size = strlen(hlo)};
    gs_status status = gs_read_lowering("cuda", &gemm, source, &module, &info, &err);
    return status == GS_OK ? (int)info.accumulator : -1;
}

TEST(an_fp8_products_bound_follows_from_the_compiled_program) {
    const char *highest = "__cublas$lt$matmul$f8 \"ALG_UNSET\" [\"HIGHEST\",\"HIGHEST\"]";
    const char *plain = "__cublas$lt$matmul$f8 \"ALG_UNSET\" [\"DEFAULT\",\"DEFAULT\"]";
    const char *named = "__cublas$lt$matmul$f8 \"ALG_DOT_ANY_F8_ANY_F8_F32\" [\"DEFAULT\"]";
    const char *named_fast = "__cublas$lt$matmul$f8 \"ALG_DOT_ANY_F8_ANY_F8_F32_FAST_ACCUM\"";
    assert_int_equal(accumulator_of("", highest, false), GS_SUM_14_BITS_PROMOTED);
    assert_int_equal(accumulator_of("", highest, true), -1);
    assert_int_equal(accumulator_of("", plain, false), -1);
    assert_int_equal(accumulator_of("", plain, true), GS_SUM_14_BITS);
    assert_int_equal(accumulator_of("", named, false), GS_SUM_14_BITS_PROMOTED);
    assert_int_equal(accumulator_of("", named_fast, true), GS_SUM_14_BITS);
    assert_int_equal(accumulator_of("", "__cublas$lt$matmul", false), GS_SUM_TRUNCATED);
    assert_int_equal(accumulator_of("stablehlo.custom_call", "", false), GS_SUM_14_BITS_PROMOTED);
}

static void assert_found_under(const char *variable, const char *folder, const char *file) {
    char expected[256];
    char path[PATH_MAX];
    GS_FORMAT(expected, "%s/%s", root, folder);
    setenv(variable, expected, 1);
    put(file, "");
    assert_int_equal(gs_find_libtpu(path, sizeof path, &err), GS_OK);
    /* The variable may name an interpreter, and the path then begins with that one's folder. */
    assert_memory_equal(path, expected, strlen(root) + 1 + strcspn(folder, "/"));
}

/* Each place outranks those before it. */
TEST(libtpu_is_found_in_the_active_python_environment) {
    char path[PATH_MAX];
    unsetenv("TPU_LIBRARY_PATH");
    unsetenv("GEMMSCOPE_PYTHON");
    unsetenv("VIRTUAL_ENV");
    unsetenv("CONDA_PREFIX");
    setenv("PATH", "/nowhere", 1);
    setenv("HOME", "/nowhere", 1);
    if (gs_find_libtpu(path, sizeof path, &err) == GS_OK) skip(); /* This system has its own. */
    make_root();
    assert_found_under("HOME", "home", "home/.local/lib/python3.10/site-packages/libtpu/libtpu.so");
    put("pyenv/bin/python3", "");
    assert_found_under("PATH", "pyenv/bin", "pyenv/lib/python3.11/site-packages/libtpu/libtpu.so");
    assert_found_under("CONDA_PREFIX", "conda",
                       "conda/lib/python3.12/site-packages/libtpu/libtpu.so");
    assert_found_under("VIRTUAL_ENV", "venv", "venv/lib/python3.13/site-packages/libtpu/libtpu.so");
    put("own/bin/python", "");
    assert_found_under("GEMMSCOPE_PYTHON", "own/bin/python",
                       "own/lib/python3.9/site-packages/libtpu/libtpu.so");
    assert_found_under("TPU_LIBRARY_PATH", "mine.so", "mine.so");
    remove_root();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kinds_match_whole_names),
        cmocka_unit_test(math_says_what_the_matrix_unit_multiplies),
        cmocka_unit_test(a_signature_is_read_past_attributes_and_locations),
        cmocka_unit_test(an_options_type_follows_from_its_form),
        cmocka_unit_test(the_preset_leaves_the_users_flags_alone),
        cmocka_unit_test(googles_network_adapter_is_no_tpu),
        cmocka_unit_test(the_two_functions_of_a_v7_are_one_chip),
        cmocka_unit_test(libtpu_is_confined_to_this_hosts_chips),
        cmocka_unit_test(the_users_choice_of_chips_and_hosts_is_kept),
        cmocka_unit_test(an_instinct_is_told_from_a_cpus_own_graphics),
        cmocka_unit_test(an_fp8_products_bound_follows_from_the_compiled_program),
        cmocka_unit_test(libtpu_is_found_in_the_active_python_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
